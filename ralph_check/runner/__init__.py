"""Driving an agent from outside, story by story."""
