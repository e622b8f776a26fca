"""What is said of the parameters: expressions of them, priors on them, and nuisance terms."""
