"""Planning the next runs of a workflow, and running them in rounds until the errors converge."""
