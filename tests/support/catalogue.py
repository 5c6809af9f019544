"""Writes docs/shapes.md from the shape files: `python -m tests.support.catalogue`."""

from itertools import groupby

from ralph_check.hosts.registry import HOSTS
from ralph_check.probe.shapes import EXPECTATIONS, read_shape
from ralph_check.system.settings import HOST_KEYS
from tests.support.outside import REPOSITORY

PAGE = REPOSITORY / "docs/shapes.md"


def catalogue():
    shapes = sorted(
        map(read_shape, (REPOSITORY / "fixtures/shapes").glob("*.toml")), key=lambda s: (s.kind, not s.required, s.name)
    )
    lines = [
        "# The shapes",
        "",
        "Generated from `fixtures/shapes/` by `python -m tests.support.catalogue`; a test keeps it current.",
        f"Of the {len(shapes)} shapes, the {sum(shape.required for shape in shapes)} in bold are required.",
        "A shape that only some hosts have names them. These required shapes only warn under another host:",
        "",
        *(
            f"- {host.name}: `{'`, `'.join(host.rules.advisory_shapes)}`"
            for host in HOSTS.values()
            if host.rules.advisory_shapes
        ),
        "",
        "| Expects | Meaning |",
        "|---|---|",
        *(f"| `{name}` | {meaning} |" for name, meaning in EXPECTATIONS.items()),
    ]
    for kind, group in groupby(shapes, key=lambda shape: shape.kind):
        lines += ["", f"## {kind}", "", "| Shape | Sent | Expects | Remedy | Source |", "|---|---|---|---|---|"]
        for shape in group:
            name = f"**`{shape.name}`**" if shape.required else f"`{shape.name}`"
            if shape.hosts != HOST_KEYS:
                name += f" ({', '.join(shape.hosts)})"
            source = f"[report]({shape.source})" if shape.source.startswith("http") else shape.source
            lines.append(f"| {name} | {shape.sent} | `{shape.expect}` | {shape.remedy} | {source} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(catalogue(), encoding="utf-8")
