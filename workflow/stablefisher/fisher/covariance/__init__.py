"""The covariance of a statistic: its kinds, and the noise that each leaves in a forecast."""
