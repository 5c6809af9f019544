"""The step function: go on, or end and why."""
