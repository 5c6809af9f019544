"""Where an agent works: in the user's checkout, or in a worktree."""
