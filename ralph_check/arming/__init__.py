"""Writing and removing the state file, and installing our hook."""
