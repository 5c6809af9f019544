"""A night's work on a small Python project, with a story of each kind that a report tells apart."""

import sys

from tests.support.commands import commit_all, write

VERIFY = f"{sys.executable} -B -m pytest -q -p no:cacheprovider"
TITLES = ["Lower the case", "Join words with dashes", "Strip accents", "Limit the length", "Add a command line"]

_AGENT = r"""
case $RALPH_CHECK_STORY in
  US-1) printf 'def slug(text):\n    return text.lower()\n' > slug.py
        printf 'from slug import slug\n\ndef test_case():\n    assert slug("A B") == "a b"\n' > test_case.py ;;
  US-2) printf 'def slug(text):\n    return "-".join(text.lower().split())\n' > slug.py
        printf 'from slug import slug\n\ndef test_case():\n    assert slug("A B") == "a-b"\n' > test_case.py ;;
  US-3) echo '# Accents are still to do.' >> slug.py ;;
  *)    echo 'Which length should the limit be?'; exit ;;
esac
ralph-check mark-complete $RALPH_CHECK_STORY > /dev/null
echo Done.
"""


def write_project(titles=TITLES):
    stories = [
        {"id": f"US-{number}", "title": title, "acceptanceCriteria": [f"{title} in any text"], "passes": False}
        for number, title in enumerate(titles, 1)
    ]
    write("prd.json", {"project": "Slugs", "userStories": stories})
    write("slug.py", "def slug(text):\n    return text\n")
    write("test_slug.py", "from slug import slug\n\ndef test_empty():\n    assert slug('') == ''\n")
    write(".gitignore", "progress.txt\n")
    commit_all("Begin")


def arguments():
    """US-1 is tested, US-2 rewrites an earlier test, US-3 is a stub, and the agent then stalls on a question."""
    return ["run", "-a", f"sh {write('../agent.sh', _AGENT)}", "--verify-command", VERIFY, "--auto-commit"]
