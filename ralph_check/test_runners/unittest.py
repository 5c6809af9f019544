"""Python's own unittest, and what builds on its `TextTestRunner`, such as Django's runner."""

from ralph_check.test_runners.python import PythonRunner


class Unittest(PythonRunner):
    names = ("unittest",)
