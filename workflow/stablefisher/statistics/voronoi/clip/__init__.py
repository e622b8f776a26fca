"""The volumes-only engine: each new tracer clips the cells around it, in exact arithmetic."""
