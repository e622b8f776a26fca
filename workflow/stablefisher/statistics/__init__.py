"""Summary statistics: from tracers to one vector per sub-box."""
