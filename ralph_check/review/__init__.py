"""Judging a branch, whoever made it."""
