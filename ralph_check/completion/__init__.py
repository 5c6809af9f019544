"""The traversal of a plan, and the verify commands that back its marks."""
