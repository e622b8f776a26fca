"""The figures. Each is saved as a PDF for a paper and an SVG for the page."""
