"""Examples at the end of `-h`, under the name by which the program was called."""

from collections.abc import Mapping
from typing import Any

import click


class WithExamples(click.Command):
    """`examples` maps a purpose to a command line, in which `{program}` stands for that name."""

    def __init__(self, *arguments: Any, examples: Mapping[str, str], **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self._examples = examples

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        program = ctx.find_root().info_name
        with formatter.section("Examples"):
            for purpose, lines in self._examples.items():
                formatter.write_text(f"# {purpose}")
                for line in lines.format(program=program).splitlines():  # Never wrapped, to be pasted.
                    formatter.write(f"{'':{formatter.current_indent}}{line}\n")
        super().format_epilog(ctx, formatter)
