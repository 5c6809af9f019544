"""A run's life: measuring an iteration, deciding its ending, and recording it."""
