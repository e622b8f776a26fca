"""Numbers and labels as text, HTML and LaTeX."""
