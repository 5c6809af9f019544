"""Shapes, their replay and their judgement."""
