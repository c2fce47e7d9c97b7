"""`shuffler completion`."""

import click
from click.shell_completion import shell_complete

from shuffler.cli.examples import WithExamples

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
