"""The reviewer: a fresh call that reads a story's change against its criteria, and can write nothing."""
