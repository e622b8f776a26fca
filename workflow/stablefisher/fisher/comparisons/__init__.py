"""Forecasts of one suite side by side: against a scale cut, and with and without a statistic."""
