"""The commands, run in this process, and the policy file that a controller beside them reads."""

import json

import yaml
from click.testing import CliRunner

from shuffler.cli import load_command, main


class Commands:
    def __init__(self, cluster, program=main):
        self._kubeconfig = cluster.kubeconfig
        self._program = program

    def __call__(self, *arguments):
        result = CliRunner().invoke(self._program, [*map(str, arguments), f"--kubeconfig={self._kubeconfig}"])
        assert result.exit_code == 0, result.output
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "-o", "json").stdout)


def parse(name, arguments):
    """A command keeps the help flags of its first context, so this one needs the program's settings."""
    return load_command(name).make_context(name, list(arguments), **main.context_settings).params


def write_policy(path, **fields):
    """In one step, as the kubelet does."""
    draft = path.with_suffix(".new")
    head = {"apiVersion": "nodeshuffler.io/v1alpha1", "kind": "ShufflerConfiguration"}
    draft.write_text(yaml.safe_dump(head | fields))
    return draft.replace(path)
