"""One statistic measured over a suite: the model, our file, and the layouts for users."""
