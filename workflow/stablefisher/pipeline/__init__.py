"""The workflow: its config, the jobs that the rules ask for, and what each job does."""
