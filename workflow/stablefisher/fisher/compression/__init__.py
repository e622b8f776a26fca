"""Ways to shorten a statistic's vector, and the choice among them."""
