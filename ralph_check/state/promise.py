"""Whether a piece of the agent's text gives the completion promise, rather than mentions it."""

OPENING, CLOSING = "<promise>", "</promise>"
_CODE = "\0"
_EMPHASIS = " \t\r*_"


def tagged(phrase: str) -> str:
    """The promise as the agent writes it."""
    return f"{OPENING}{phrase}{CLOSING}"


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _without_code_spans(line: str, phrase: str) -> str:
    if "`" not in line:
        return line
    import re

    if "`" in phrase:
        # Backticks that belong to the phrase open no code span.
        line = line.replace(phrase, phrase.replace("`", "\1"))
    return re.sub(r"(?<!`)(`{1,8})(?!`).*?(?<!`)\1(?!`)", _CODE, line).replace("\1", "`")


def _prose_lines(text: str, phrase: str) -> list[str]:
    """The lines of `text`, with all code formatting blanked out."""
    lines: list[str] = []
    fence, may_indent = "", True
    for line in text.split("\n"):
        stripped = line.strip()
        if fence:
            if stripped.startswith(fence) and not stripped.strip(fence[0]):
                fence = ""
        elif stripped.startswith("~~~") or (stripped.startswith("```") and "`" not in stripped.lstrip("`")):
            fence = stripped[: len(stripped) - len(stripped.lstrip(stripped[0]))]
        elif not (may_indent and stripped and line.startswith(("    ", "\t"))):
            may_indent = not stripped
            lines.append(_without_code_spans(line, phrase))
            continue
        lines.append(_CODE)
    return lines


def gives_promise(text: str, phrase: str, bare_counts: bool = False) -> bool:
    """True if the tagged phrase begins or ends a line of prose, or, with `bare_counts`, the phrase is a line."""
    wanted = _squeezed(phrase)
    if not wanted or wanted.split()[0] not in text:
        return False
    lines = _prose_lines(text.strip(), phrase)
    if bare_counts and any(_squeezed(line) == wanted for line in lines):
        return True
    pieces = "\n".join(lines).split(OPENING)
    for index, piece in enumerate(pieces[1:], 1):
        inside, closed, after = piece.partition(CLOSING)
        if not closed or _squeezed(inside) != wanted:
            continue
        _, line_start, before = pieces[index - 1].rpartition("\n")
        rest, line_end, _ = after.partition("\n")
        begins = (line_start or index == 1) and not before.strip(_EMPHASIS)
        ends = (line_end or index == len(pieces) - 1) and not rest.strip(_EMPHASIS)
        if begins or ends:
            return True
    return False
