"""Launching a Stop-hook loop."""
