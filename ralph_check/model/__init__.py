"""Verdicts, terms and findings, each beside its words. No logic reads a sentence."""
