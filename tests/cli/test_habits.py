"""What a user of kubectl expects: `-h`, `version`, completion, and `kubectl shuffler`."""

import os
import shlex
import subprocess
import sys
import sysconfig

import pytest
from click.testing import CliRunner

from shuffler.cli import main
from shuffler.sandbox.binaries import kubernetes_binaries
from shuffler.version import VERSION
from tests.support.commands import parse

# Runs the function that the script has registered, as readline does on a tab.
TAB = """
source <("$1" completion bash)
read -r _ _ _ _ function _ < <(complete -p "$1")
tab() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=(); "$function" "$1"; echo "${COMPREPLY[@]}"; }
tab "$1" stat
tab "$1" status --kubec
"""


def shuffler(*arguments, program="shuffler"):
    return CliRunner().invoke(main, arguments, prog_name=program, terminal_width=78)


@pytest.fixture
def run(tmp_path):
    """Runs a program, with our entry points and `tmp_path` on PATH."""
    path = os.pathsep.join([str(tmp_path), sysconfig.get_path("scripts"), os.environ["PATH"]])
    env = {"PATH": path, "HOME": str(tmp_path)}
    return lambda *command: (
        subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    )


def test_every_command_takes_h():
    for name in main.commands:
        short = shuffler(name, "-h")
        assert (short.exit_code, short.stdout) == (0, shuffler(name, "--help").stdout)
        assert short.stdout.startswith(f"Usage: shuffler {name} ")


def test_the_help_has_a_whole_line_for_each_command_and_examples_that_parse():
    commands, _, examples = shuffler("-h").stdout.partition("Commands:\n")[2].partition("\nExamples:\n")
    summaries = dict(line.split(maxsplit=1) for line in commands.splitlines())
    assert summaries == {name: command.short_help for name, command in main.commands.items()}
    lines = [words for line in examples.splitlines() if (words := shlex.split(line, comments=True))]
    assert {name for _, name, *_ in lines} >= {"status", "drain", "pause", "resume", "explain"}
    for _, name, *arguments in lines:
        if "-h" not in arguments:
            parse(name, arguments)  # Raises on a flag that it lacks.


def test_the_command_and_the_flag_give_the_same_version():
    assert shuffler("version").stdout == shuffler("--version").stdout == f"shuffler, version {VERSION}\n"


@pytest.mark.parametrize(
    ("program", "arguments", "cause"),
    [
        ("shuffler", "completion tcsh", "'tcsh' is not one of 'bash', 'zsh', 'fish'"),
        ("shuffler", "completion", "Choose from: bash, zsh, fish"),
        ("shuffler", "--context=prod status", "flags go after its name"),
        ("kubectl shuffler", "completion bash", "see `kubectl completion -h`"),
        ("python -m mine", "completion bash", "a command of one word"),
    ],
)
def test_wrong_usage_is_named_in_one_line(program, arguments, cause):
    result = shuffler(*arguments.split(), program=program)
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in line


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_script_and_a_line_that_installs_it_under_the_programs_name(shell):
    assert f"_MY_OWN_COMPLETE={shell}_complete" in shuffler("completion", shell, program="my-own").stdout
    assert f"my-own completion {shell}" in shuffler("completion", "-h", program="my-own").stdout


@pytest.mark.parametrize("program", ["shuffler", "my-shuffler.py"])
def test_bash_completes_a_command_and_a_flag(run, tmp_path, program):
    own = tmp_path / "my-shuffler.py"
    own.write_text(f"#!{sys.executable}\nfrom shuffler import new_command\nnew_command()()\n")
    own.chmod(0o755)
    assert run("bash", "-c", TAB, "bash", program) == "status\n--kubeconfig\n"


def test_kubectl_runs_it_as_a_plugin_and_completes_commands_and_files(run, cluster):
    kubectl = kubernetes_binaries().kubectl
    cluster.add_scheduler("batch")
    assert "\nbatch " in run(kubectl, "shuffler", "status", f"--kubeconfig={cluster.kubeconfig}")
    assert run(kubectl, "shuffler", "status", "-h").startswith("Usage: kubectl shuffler status ")
    assert run(kubectl, "__complete", "shuffler", "res") == "resume\tEnd a pause.\n:4\n"
    assert run(kubectl, "__complete", "shuffler", "plan", "-f", "") == ":0\n"


def test_the_entry_points_load_nothing_that_only_a_running_command_needs(run):
    loaded = run(sys.executable, "-c", "import sys, shuffler.cli.kubectl; print(*sys.modules)").split()
    assert {"aiohttp", "kubernetes", "prometheus_client", "rich", "click.shell_completion"}.isdisjoint(loaded)


def test_the_controller_loads_nothing_that_only_other_commands_need(run):
    script = "import sys, shuffler.cli; shuffler.cli.load_command('run'); print(*sys.modules)"
    others = {"rich", "shuffler.admin", "shuffler.admission", "shuffler.sandbox", "shuffler.cli.status"}
    assert others.isdisjoint(run(sys.executable, "-c", script).split())
