"""Exact cell volumes of a periodic Voronoi tessellation: engines, tiles, MPI."""
