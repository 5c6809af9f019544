"""What passes between a run, the project's owner and the next run."""
