"""Galaxies placed in haloes by a halo occupation distribution (HOD)."""
