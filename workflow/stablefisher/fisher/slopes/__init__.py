"""The slopes of a statistic: fits to the runs, and their bias."""
