"""Self-contained HTML pages, built so that text can only ever be text."""

import html
from collections.abc import Iterable
from pathlib import Path

from ralph_check.system.secrets import masked
from ralph_check.system.text import printable


class Markup(str):
    """HTML that `element` made. Any other string is escaped."""


def _escaped(content: str) -> str:
    return content if isinstance(content, Markup) else html.escape(masked(printable(content)))


def element(name: str, /, *children: str | Iterable[str], **attributes: object) -> Markup:
    """An element. `class_` stands for `class`, and `_` in an attribute's name for `-`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(str(value))}"' for key, value in attributes.items()
    )
    parts = [part for child in children for part in ([child] if isinstance(child, str) else child)]
    return Markup(f"<{name}{written}>{''.join(map(_escaped, parts))}</{name}>")


def folded(summary: str | Iterable[str], content: Iterable[str], is_open: bool = False) -> Markup:
    """A line that opens on more."""
    return element("details", element("summary", summary), content, **({"open": ""} if is_open else {}))


def page(title: str, *content: str | Iterable[str]) -> str:
    """A whole document, with our styles inline and a policy that loads nothing."""
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"{element('title', title)}<style>{style}</style></head><body>{element('main', *content)}</body></html>\n"
    )
