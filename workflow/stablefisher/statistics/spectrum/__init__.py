"""Power spectrum multipoles of points in a periodic box, or in its sub-boxes."""
