"""Processes, atomic files and locks, git, settings and errors."""
