"""Where boxes come from: the built-in simulator, and the user's own programs."""
