"""What backs a plan's marks: the verify commands, and what has changed in the project."""
