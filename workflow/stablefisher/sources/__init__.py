"""Where a suite's catalogues come from: one class for each source, and one list of them."""
