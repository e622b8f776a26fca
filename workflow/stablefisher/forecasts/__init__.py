"""From summaries to the files of a forecast."""
