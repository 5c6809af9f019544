"""The small project of the tour, in each state that the stand-in for the agent leaves it in."""

_EXPORTER = """\
def quoted(field):
    return {quoted}


def export(rows{option}):
    return {header} + "".join(",".join(quoted(field) for field in {fields}) + "\\n" for row in rows)
"""
_HEADER = r'"name,city\n"'
_BOTH_CRITERIA = {"option": ", header=True", "header": f'({_HEADER} if header else "")'}
_QUOTED = """f'"{field}"' if "," in field else field"""

_EARLIER_TEST = """\
from exporter import export


def test_an_empty_field_is_kept():
    assert {}
"""
_ACCEPTANCE_TESTS = """\
import pytest

from exporter import export


@pytest.mark.ralph_story("US-001")
def test_header():
    assert export([]) == "name,city\\n"


@pytest.mark.ralph_story("US-002")
def test_comma():
    assert export([["Ada", "Paris, France"]]).endswith('Ada,"Paris, France"\\n')
"""
# Where a model would read the change, this looks for the words that each criterion needs.
REVIEWER = """\
import json, os

needed = {"US-001": ["name,city", "header=True"], "US-002": ['"," in field']}[os.environ["RALPH_CHECK_STORY"]]
code = open("exporter.py").read()
criteria = [
    {"number": number, "met": words in code, "why": f"exporter.py {'has' if words in code else 'lacks'} {words}"}
    for number, words in enumerate(needed, 1)
]
print(json.dumps({"criteria": criteria, "findings": [], "needs_test": True}))
"""

AT_LAUNCH = {
    ".gitignore": "__pycache__/\n",
    "exporter.py": _EXPORTER.format(option="", header='""', quoted="field", fields="row"),
    "test_fields.py": _EARLIER_TEST.format('export([["Ada", ""]]).endswith("Ada,\\n")'),
    "test_stories.py": _ACCEPTANCE_TESTS,
}
HALF_OF_THE_FIRST_STORY = {"exporter.py": _EXPORTER.format(option="", header=_HEADER, quoted="field", fields="row")}
FIRST_STORY = {"exporter.py": _EXPORTER.format(**_BOTH_CRITERIA, quoted="field", fields="row")}
SECOND_STORY_WITH_A_HIDDEN_REGRESSION = {
    "exporter.py": _EXPORTER.format(**_BOTH_CRITERIA, quoted=_QUOTED, fields="filter(None, row)"),
    "test_fields.py": _EARLIER_TEST.format('"Ada" in export([["Ada", ""]])'),
}
SECOND_STORY = AT_LAUNCH | {"exporter.py": _EXPORTER.format(**_BOTH_CRITERIA, quoted=_QUOTED, fields="row")}
