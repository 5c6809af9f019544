"""One plan model, and a package for each format that is read into it."""
