"""A project's files: what each is, saved trees of them, and a place to run them that is not the user's."""
