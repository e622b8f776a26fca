"""The reasons to withhold `converged`, or to qualify it. Each has a file of its own."""
