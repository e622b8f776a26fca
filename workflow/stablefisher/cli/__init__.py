"""Thin commands, for users and for the rules."""
