"""A verification harness for Ralph loops. Its one public Python name is the ralph_replay fixture."""
