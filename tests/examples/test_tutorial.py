"""Follows "Write a plugin" from an empty folder: it saves every file, and runs every command."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import requests

from shuffler.sandbox.process import Process, free_port
from tests.support.demo import Demo
from tests.support.waiting import eventually, eventually_equal

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs" / "write-a-plugin.md").read_text()
FILES = dict(re.findall(r"^Save as `(.+?)`:\n\n```\w+\n(.*?)^```", TUTORIAL, re.DOTALL | re.MULTILINE))
COMMANDS = re.findall(r"^```sh\n(.*?)^```", TUTORIAL, re.DOTALL | re.MULTILINE)


def test_the_tutorial_shows_the_examples_and_no_block_that_is_not_run():
    shown = ("rack_aware.py", "policy.yaml")
    assert {name: (ROOT / "examples/rack-aware" / name).read_text() for name in shown} == FILES
    assert TUTORIAL.count("```") == 2 * (len(FILES) + len(COMMANDS))


def test_following_the_tutorial_puts_the_plugin_and_the_webhook_to_work(tmp_path):
    port = free_port()
    set_up, install_and_test, run_demo, serve, add_webhook, status = (
        commands.replace("8642", str(port)) for commands in COMMANDS
    )
    programs = [tmp_path / ".venv" / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    # pip finds the dependencies on PYTHONPATH, which saves fetching them. It writes only to the new venv.
    env = {
        "CHECKOUT": str(ROOT),
        "PATH": os.pathsep.join(map(str, programs)),
        "PIP_COMPILE": "0",
        "PYTHONPATH": sysconfig.get_path("purelib"),
    }

    def shell(commands):
        result = subprocess.run(
            ["sh", "-ec", commands],
            cwd=tmp_path,
            env=os.environ | env,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    shell(f"export PIP_NO_BUILD_ISOLATION=0\n{set_up}")  # No isolation. The plugin's own build has it.
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    assert "3 passed" in shell(install_and_test)

    with Demo(["sh", "-c", f"exec {run_demo}"], tmp_path, **env) as demo:
        command = ["sh", "-ec", f'cd "$0"\n{serve}wait', tmp_path]
        webhook = Process(command, tmp_path / "webhook.log", os.environ | env | {"PYTHONUNBUFFERED": "1"})
        try:
            demo.wait_for("Try:")
            assert demo.steps() == [
                ({"batch": 68, "services": 68, "training": 68}, 204, 204),
                ({"batch": 51, "services": 51, "training": 51, "analytics": 51}, 51, 51),
                ({"batch": 68, "services": 0, "training": 68, "analytics": 68}, 51, 51),
            ]
            assert re.findall(r"^ +training +\S+ +(\d+) +\d", demo.stdout(), re.MULTILINE) == ["34"] * 3  # r1

            eventually(lambda: "Running on" in webhook.output())
            shell(add_webhook)
            env["KUBECONFIG"] = re.search(r"Kubeconfig: +(.*)", demo.stdout())[1]
            eventually_equal(lambda: re.findall(r"analytics +Active +(\d+)", shell(status)), ["34"])

            with requests.Session() as session:
                session.trust_env = False
                assert session.post(f"http://127.0.0.1:{port}/filter", "[]", timeout=30).status_code == 400
        finally:
            webhook.kill()
        demo.press_ctrl_c()
        assert demo.finish() == 0
