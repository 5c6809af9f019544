"""Help that opens with the few options that most people need."""

from collections.abc import Sequence
from typing import Any

import click


class EverydayFirst(click.Command):
    """A command with many options. Its help lists the `everyday` flags first, in that order."""

    def __init__(self, *arguments: Any, everyday: tuple[str, ...], **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        by_flag = {flag: parameter for parameter in self.params for flag in parameter.opts}
        self.everyday = [by_flag[flag] for flag in everyday]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rest = [each for each in self.get_params(ctx) if isinstance(each, click.Option) and each not in self.everyday]
        sections: dict[str, Sequence[click.Parameter]] = {"Everyday options": self.everyday, "More options": rest}
        for title, parameters in sections.items():
            with formatter.section(title):
                formatter.write_dl([record for each in parameters if (record := each.get_help_record(ctx))])
