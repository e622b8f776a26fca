"""The corrected errors: Hartlap's factor, the noise term, the interval and cross-checks."""
