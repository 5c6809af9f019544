"""What happened in a run, gathered for its report. Nothing here runs a command of the user's, or records anything."""
