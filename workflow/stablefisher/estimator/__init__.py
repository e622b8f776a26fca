"""The corrected Fisher matrix and its intervals, from arrays. Start at `estimate.debiased`."""
