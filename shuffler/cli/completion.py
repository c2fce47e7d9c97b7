"""`shuffler completion`, and file names for the flags that take them."""

from typing import TYPE_CHECKING

import click

from shuffler.cli.examples import WithExamples

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_INSTALLING = {
    "Install it for bash 4.4 or newer": "echo 'source <({program} completion bash)' >> ~/.bashrc",
    "For zsh, once ~/.zshrc runs compinit": "echo 'source <({program} completion zsh)' >> ~/.zshrc",
    "For fish": "echo '{program} completion fish | source' >> ~/.config/fish/config.fish",
}


class _Completion(WithExamples):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if obstacle := _obstacle(ctx.find_root().command_path):
            formatter.write_paragraph()
            formatter.write_text(obstacle)
        else:
            super().format_epilog(ctx, formatter)


@click.command(cls=_Completion, examples=_INSTALLING)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]), metavar="SHELL")
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that has SHELL complete commands and flags.

    SHELL is bash, zsh or fish. Once it is installed, start a new shell.
    """
    from click.shell_completion import shell_complete

    root = ctx.find_root()
    program = root.command_path
    if obstacle := _obstacle(program):
        raise click.UsageError(obstacle)
    variable = f"_{program}_COMPLETE".replace("-", "_").replace(".", "_").upper()  # The one that click reads.
    ctx.exit(shell_complete(root.command, {}, program, variable, f"{shell}_source"))


def _obstacle(program: str) -> str | None:
    """A shell completes by the first word, so our script would take over that of kubectl or python."""
    first, _, rest = program.partition(" ")
    if first == "kubectl":
        return (
            f"`{program}` is completed by kubectl's own script: see `kubectl completion -h`. "
            f"For `{rest}` alone, see `{rest} completion -h`."
        )
    return f"A shell cannot complete `{program}`. Install it as a command of one word." if rest else None


class _FileName(click.types.StringParamType):
    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> "list[CompletionItem]":
        return click.Path().shell_complete(ctx, param, incomplete)


def complete_file_names(command: click.Command) -> None:
    """Once our script is installed, a shell offers files only where we ask for them."""
    for parameter in command.params:
        if parameter.metavar == "FILE" and parameter.type is click.STRING:
            parameter.type = _FileName()
