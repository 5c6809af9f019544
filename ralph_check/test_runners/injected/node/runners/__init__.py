"""A file for each of Node's runners, which `dispatch.cjs` finds by itself."""
