"""Assembling, linting and snapshotting prompts."""
