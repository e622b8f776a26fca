"""What Python's users call: the forecasts, their result, and the corner plot."""
