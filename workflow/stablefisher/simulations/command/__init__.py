"""Boxes from the user's own programs: the steps of a chain, their templates and their folders."""
