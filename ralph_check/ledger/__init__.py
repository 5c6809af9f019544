"""Runs and what each of their iterations measured."""
