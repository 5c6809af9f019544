"""The traversal of a plan, from its marks to a verdict."""
