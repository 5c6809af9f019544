"""The pages of the manual, and the examples in them."""

import re

from tests.support.outside import REPOSITORY

PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [
        REPOSITORY / "README.md",
        REPOSITORY / "CONTRIBUTING.md",
        REPOSITORY / "CHANGELOG.md",
        *(REPOSITORY / "docs").glob("*.md"),
    ]
}


def page(name):
    return PAGES[REPOSITORY / name]


def blocks(name):
    """Each fenced block of a page, with its language."""
    return re.findall(r"(?s)```(\w+)\n(.*?)```", page(name))


def block_with(text, name="README.md"):
    [block] = [each for _, each in blocks(name) if text in each]
    return block
