"""Reading a branch before any command is run."""
