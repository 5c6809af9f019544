"""The runs on record: which one is current, where it stands, and what may happen to it."""
