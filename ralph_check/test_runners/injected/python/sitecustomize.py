"""Loaded by every Python that a verify command starts, since this folder is on its PYTHONPATH.

Our code runs under a name that is no file's, so that the user's coverage does not measure it.
"""

import os

with open(os.path.join(os.path.dirname(__file__), "import_hooks.py"), encoding="utf-8") as _file:
    exec(compile(_file.read(), "<ralph-check>", "exec"), {"__name__": __name__, "_SITE_FILE": __file__})
