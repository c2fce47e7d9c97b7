"""`shuffler demo` tells the truth, and leaves nothing behind however it ends.

Each story runs once: that of partitions in the tutorial's test, and that of --kube-scheduler from the wheel.
"""

import os
import re
import shlex
import signal
import subprocess
import sys

import pytest
import requests
from click.testing import CliRunner

from shuffler.cli import main
from tests.support.demo import Demo
from tests.support.waiting import eventually, eventually_equal

DEMO = [sys.executable, "-m", "shuffler", "demo"]


def test_a_group_acts_as_one_scheduler_and_keep_leaves_it_to_inspect_and_shrink(tmp_path):
    (tmp_path / "config").write_text("{not a kubeconfig")
    users_settings = {"KUBECONFIG": str(tmp_path / "config"), "SHUFFLER_DRY_RUN": "true"}
    with Demo([*DEMO, "--nodes=12", "--keep"], tmp_path, COLUMNS="80", **users_settings) as demo:
        demo.wait_for("Then:")
        story, invitation = demo.stdout().split("The cluster stays up")
        assert max(map(len, story.splitlines())) <= 80
        assert "\x1b" not in story

        row = r"^   (\w.*?) +(\d+ of \d+) +\d+ of \d+ +[\d.]+s +(\d+) +(\d+)$"
        one, unconfined, members, uneven, urgent = re.findall(row, story, re.MULTILINE)
        assert one == ("One scheduler", "32 of 32", "0", "0")
        assert members == ("Four members", "32 of 32", "0", "0")
        assert uneven == ("Uneven demand", "22 of 22", "0", "0")  # A member's own nodes hold nine pods.
        assert urgent == ("High priority", "7 of 7", "0", "0")
        # So few pods need not race, and then the demo has to say so.
        assert (unconfined[2] == "0") == ("this time they did not" in story)
        assert re.search(r"Pods by member: (shards\S* \d+[,.] ?){4}$", story, re.MULTILINE)
        assert "bound 13 of them on the other members' nodes" in story
        assert "none was evicted to make room" in story
        assert "should not happen" not in story

        printed = dict(re.findall(r"^ +(\w+): +(.*)$", invitation, re.MULTILINE))
        assert printed["Kubeconfig"] in shlex.split(printed["Try"])
        with requests.Session() as session:
            session.trust_env = False
            series = 'shuffler_partition_nodes{scheduler="shards-4"} 3'
            eventually(lambda: series in session.get(printed["Metrics"], timeout=30).text)
            assert "<h1>Node shuffler</h1>" in session.get(printed["Page"], timeout=30).text
            assert session.get(printed["Page"] + "api/overview", timeout=30).json()["nodes"] == 12

        def paste(line):
            script, env = f"{printed['Shell']}; {line}", {"HOME": str(tmp_path), "PATH": os.defpath}
            return subprocess.check_output(script, shell=True, text=True, env=env, timeout=120)

        paste(printed["Try"])
        eventually(lambda: re.search(r"shards\S* +node-\d+", paste(printed["Then"])), timeout=90)
        assert "routed-from: shards" in paste(printed["Then"] + " -o yaml")

        notes = paste("(shuffler scheduler-config shards --members 3 | kubectl apply -f -) 2>&1")
        for step in re.findall(r"^  (kubectl delete .*)$", notes, re.MULTILINE):
            paste(step)
        eventually_equal(
            lambda: sum("kube-scheduler --config" in each for each in demo.children().values()), 3
        )
        paste("""kubectl run late --image=pause --overrides='{"spec": {"schedulerName": "shards-4"}}'""")
        paste("kubectl wait --for=condition=PodScheduled pod/late --timeout=100s")

        demo.press_ctrl_c()
        assert demo.finish() == 0


def test_ctrl_c_while_the_servers_start_cleans_up(tmp_path):
    with Demo(DEMO, tmp_path) as demo:
        eventually(lambda: any("kube-apiserver" in child for child in demo.children().values()), timeout=240)
        demo.press_ctrl_c()
        assert demo.finish() == 0
        assert demo.steps() == []


def test_a_controller_that_dies_ends_the_demo_with_an_error(tmp_path):
    with Demo([*DEMO, "--story=partitions", "--nodes=50"], tmp_path) as demo:
        demo.wait_for("2. ")  # The only run without a policy, where the demo's own sum gives the fewest.
        assert demo.steps()[0] == ({"batch": 17, "services": 17, "training": 17}, 51, 51)
        (pid,) = eventually(
            lambda: [pid for pid, child in demo.children().items() if "shuffler run" in child]
        )
        os.kill(pid, signal.SIGKILL)
        assert demo.finish() == 1
        assert "the controller exited with -9" in demo.stderr().splitlines()[-1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--nodes=0"], "--nodes"),
        (["--config=absent.yaml"], "policy file absent.yaml"),
        (["--nodes=3"], "--nodes of at least 4"),
        (["--story=group", "--kube-scheduler"], "--kube-scheduler does not go with --story group"),
        (["--story=group", "--config=absent.yaml"], "--config does not go with --story group"),
        ([], "KUBEBUILDER_ASSETS"),
    ],
)
def test_bad_input_is_named(monkeypatch, flags, cause):
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # Or the demo would keep this process's Ctrl-C.
    result = CliRunner().invoke(main, ["demo", *flags], env={"KUBEBUILDER_ASSETS": "nowhere"})
    assert result.exit_code == 2
    assert cause in result.stderr.splitlines()[-1]
