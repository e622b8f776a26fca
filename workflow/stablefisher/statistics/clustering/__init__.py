"""Compiled counts of pairs and of neighbours, behind the 2PCF and kNN statistics."""
