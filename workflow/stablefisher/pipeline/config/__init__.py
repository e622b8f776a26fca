"""The config: its model, and loading it with every fault reported at once."""
