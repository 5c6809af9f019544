"""Running the user's commands, on the project as it stands or as it stood, and reading how they failed."""
