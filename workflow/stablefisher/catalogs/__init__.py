"""Halo catalogues: one reader per format, and tracer selection."""
