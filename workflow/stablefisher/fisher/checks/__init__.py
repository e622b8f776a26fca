"""The reasons to withhold `converged`, or to qualify it."""
