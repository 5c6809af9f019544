"""Learning the dialect of a hook that answers to no known one."""
