"""The commands follow the policy and flags that the leader publishes, and say when they cannot."""

import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from shuffler import new_command, with_plugin, with_plugin_extenders
from shuffler.api.keys import LEADER_STATUS, PAUSE_NOTE
from shuffler.cli import main
from shuffler.plugins import Override, Refuse
from tests.inspection.dump.samples import json_of, node, run_on, scheduler, sizes
from tests.plugins.webhook_server import WebhookServer
from tests.support.api import leases
from tests.support.commands import Commands, write_policy
from tests.support.proxy import Proxy, answer
from tests.support.waiting import eventually, eventually_equal

LEASE = f"{leases()}/node-shuffler"
SECRET = "hunter2"


@pytest.fixture
def run(cluster):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(8)
    return Commands(cluster)


@pytest.mark.parametrize("election", ["--leader-elect", "--no-leader-elect"])
def test_they_use_the_running_policy_and_config_is_a_what_if(cluster, controller, run, tmp_path, election):
    running = write_policy(tmp_path / "running.yaml", schedulers={"a": {"weight": 3}})
    leader = controller(f"--config={running}", "--tolerance=5", "--scheduler-timeout=1h", election)
    eventually_equal(cluster.sizes, {"a": 6, "b": 2})
    eventually(lambda: "policy is the one that" in run("plan").stdout)
    assert sizes(run.json("plan", "--tolerance=0")) == sizes(run.json("status")) == {"a": 6, "b": 2}
    assert "--scheduler-timeout=1h " in run("status", "-o", "wide").stdout
    assert "what-if" not in run("plan", "--config", running).stdout

    # An edit gets an exact plan, as a reload would, although the drift is within the tolerance.
    edited = write_policy(tmp_path / "edited.yaml", tolerance=9)
    for command in ("plan", "status"):
        imagined = run.json(command, "--config", edited)
        assert sizes(imagined) == {"a": 4, "b": 4}
        assert imagined["policySource"].startswith("a what-if from --config, and not the one that")
        assert imagined["warnings"] == [f"the controller runs with --tolerance, which wins over {edited}"]

    cluster.add_beating_scheduler("slow", offset=-600).stop()
    assert leader.terminate() == 0
    status = run.json("status")
    assert {row["name"]: row["state"] for row in status["schedulers"]}["slow"] == "Active"
    known_to_be_gone, wide = election == "--leader-elect", run("status", "-o", "wide")
    assert ("no controller holds" in wide.stderr) == known_to_be_gone
    assert ("had while it led" in wide.stdout) == (" ran with: " in wide.stdout) == known_to_be_gone


def test_no_secret_is_published_and_what_cannot_be_run_is_named(cluster, controller, run, tmp_path):
    with WebhookServer(
        lambda _, request: {"selected": request["cluster"]["metadata"]["name"] == "a"}
    ) as server:
        webhook = {"name": "gate", "urlPrefix": f"{server.url}/{SECRET}", "filterPath": "/filter"}
        plugins = [{"name": f"{__name__}:WithKey", "args": {"key": SECRET}}]
        policy = write_policy(tmp_path / "policy.yaml", webhooks=[webhook], plugins=plugins)
        controller(f"--config={policy}")
        eventually_equal(cluster.sizes, {"a": 8})
        eventually(
            lambda: cluster.balanced("a").get("status") == cluster.balanced("b").get("status") == "True"
        )
        eventually(lambda: "rebalance" not in run.json("status").get("leaderStatus", ["rebalance"]))

        server.requests.clear()
        plan, caveat = (
            run.json("plan"),
            f"the plugin {__name__}:WithKey and the webhook gate, and so may be wrong.",
        )
        assert "the webhook gate cannot be run from here" in plan["warnings"][1]
        assert plan["summary"][-2].endswith(caveat)
        assert plan["summary"][-1].endswith("the controller has no move to make.")
        assert run.json("explain", "node-0000")["conclusion"].endswith(caveat)
        assert sizes(run.json("status")) == {"a": 8}
        assert server.requests == []
        assert run.json("plan", "--config", policy)["summary"] == ["Moves: 0."]

        with WebhookServer(lambda *_: {"selected": True}) as other:
            edited = tmp_path / "edited.yaml"
            write_policy(edited, webhooks=[webhook | {"urlPrefix": other.url}], plugins=plugins)
            imagined = run.json("status", "--config", edited)
        assert sizes(imagined) == {"a": 4, "b": 4}
        assert "Its webhooks and args cannot be compared" in imagined["policySource"]

        for section, broken in (
            ("webhooks", [webhook | {"failurePolicy": SECRET}]),
            ("tolerance", {"webhooks": [webhook]}),  # One indent too many.
        ):
            write_policy(policy, **{section: broken})
            told = f"the cause, under {section}, may quote a secret, so it is only in the leader's log"
            eventually(lambda told=told: told in run("status").stderr)
            eventually(lambda told=told: told in json.dumps(cluster.get("/api/v1/events")))
            assert SECRET not in json.dumps([cluster.get(LEASE), cluster.get("/api/v1/events")])


def test_targets_that_leave_out_a_webhook_are_said_to_be_in_doubt(cluster, controller, run, tmp_path):
    with WebhookServer(lambda *_: {"selected": True}) as server:
        webhook = {"name": "gate", "urlPrefix": server.url, "filterPath": "/filter"}
        policy = write_policy(tmp_path / "policy.yaml", webhooks=[webhook])
        controller(f"--config={policy}", "--no-leader-elect")
        eventually(lambda: "worked out here. This leaves out the webhook gate" in run("status").stdout)
    assert "8 nodes wait: " in run("status", "--config", policy).stderr  # Its server is gone.


def test_a_user_who_cannot_see_the_leader_lease_is_told_so(cluster, run, tmp_path):
    with Proxy(cluster.control_plane, tmp_path / "kubeconfig") as proxy:
        proxy.on(answer(403), verb="list", resource="leases")
        result = CliRunner().invoke(main, ["plan", f"--kubeconfig={proxy.kubeconfig}"])
    assert "there is no Lease default/node-shuffler, and you may not look for it elsewhere" in result.stderr


def test_status_shows_a_refused_reload_until_the_file_is_good(cluster, controller, run, tmp_path):
    policy = write_policy(tmp_path / "policy.yaml", schedulers={"a": {"weight": 3}})
    controller(f"--config={policy}")
    eventually_equal(cluster.sizes, {"a": 6, "b": 2})
    write_policy(policy, schedulers={"a": {"wieght": 1}})
    eventually(lambda: "unknown key schedulers.a.wieght; did you mean weight?" in run("status").stderr)
    assert "the last good policy stays in force" in run("plan").stderr
    assert run.json("plan")["moves"] == []
    eventually(lambda: "wieght" in cluster.kubectl("get", "events", "--field-selector=reason=PolicyRefused"))

    write_policy(policy, schedulers={"a": {"weight": 1}})
    eventually_equal(lambda: run("status").stderr, "")
    eventually_equal(lambda: run("status", "-o", "wide").stdout.count("the policy for a changed"), 2)


def test_status_tells_who_paused_when_and_why(cluster, run):
    user = json.loads(cluster.kubectl("auth", "whoami", "-o", "json"))["status"]["userInfo"]["username"]
    started = datetime.now(UTC).replace(microsecond=0)
    run("pause", "--reason", "upgrade to 1.35\n\x1b[31mü")
    note = run.json("status")["pauseNote"]
    assert started <= datetime.fromisoformat(note["time"]) <= datetime.now(UTC)
    line = f"Paused by {user} at {note['time']}: upgrade to 1.35 \\x1b[31mü"
    assert run("status").stdout.splitlines()[-1] == line
    assert line in run("resume").stderr
    assert "annotations" not in cluster.get(LEASE)["metadata"]

    too_long = CliRunner().invoke(
        main, ["pause", f"--kubeconfig={cluster.kubeconfig}", "--reason", "x" * 501]
    )
    assert (too_long.exit_code, run.json("status")["paused"]) == (2, None)
    assert "at most 500" in too_long.stderr


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-01:00"])
def test_a_pause_note_from_the_end_of_the_calendar_is_shown_as_it_is(cluster, run, time):
    run("pause")
    cluster.patch(LEASE, {"metadata": {"annotations": {PAUSE_NOTE: json.dumps({"time": time})}}})
    assert f"Paused at {time}" in run("status").stdout
    assert f"Paused at {time}" in run("resume").stderr


def test_a_leader_that_publishes_nothing_is_not_taken_to_run_the_defaults(cluster, run):
    spec = {"holderIdentity": "old", "renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}
    cluster.create(
        leases(), {"metadata": {"name": "node-shuffler"}, "spec": spec | {"leaseDurationSeconds": 600}}
    )
    assert "the leader old has not published its policy" in run("plan").stderr

    refused = {"time": "2026-01-01T00:00:00Z", "problem": "a typo"}
    left = {
        "holder": "new",
        "version": "9",
        "flags": {},
        "policy": {"tolerance": "0"},
        "refusedReload": refused,
    }
    cluster.patch(LEASE, {"metadata": {"annotations": {LEADER_STATUS: json.dumps(left)}}})
    plan = run.json("plan")
    assert plan["warnings"] == ["the leader old has not published its policy and flags, so it may use others"]
    assert plan["policySource"] == "the one that new had while it led"


class WithKey:
    def __init__(self, key):
        pass

    def filter(self, node, scheduler):
        return True


class OnlyA:
    def filter(self, node, scheduler):
        return scheduler.name == "a" or Refuse("no")

    def before_pre_filter(self, node, schedulers):
        return Override(None)


def plan_with(policy, command=main):
    """From a dump that has the leader Lease."""
    status = (
        policy
        if isinstance(policy, str)
        else json.dumps({"holder": "x", "version": "9", "flags": {}, "policy": {"tolerance": "0", **policy}})
    )
    metadata = {"name": "node-shuffler", "namespace": "x", "annotations": {LEADER_STATUS: status}}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}
    return json_of(
        run_on([*map(node, "wxyz"), *map(scheduler, "ab"), lease], "plan", "-ojson", command=command)
    )


def test_a_plugin_is_run_only_if_the_leader_runs_it_and_this_program_offers_it():
    ours = new_command(with_plugin("OnlyA", OnlyA))
    assert sizes(plan_with({"plugins": [{"name": "OnlyA"}]}, ours)) == {"a": 4}
    assert sizes(plan_with({}, ours)) == {"a": 2, "b": 2}
    for name in ("OnlyA", f"{__name__}:OnlyA"):  # What a Lease names is never imported.
        plan = plan_with({"plugins": [{"name": name}]})
        assert sizes(plan) == {"a": 2, "b": 2}
        assert plan["warnings"][0].startswith(f"the plugin {name} cannot be run from here")

    assert "the extenders of Pin cannot be run" in plan_with({"extended": ["Pin"]})["warnings"][0]
    assert (
        plan_with({"extended": ["Pin"]}, new_command(with_plugin_extenders("Pin", OnlyA)))["warnings"] == []
    )
    assert "too large to be published" in plan_with({"schedulers": None})["warnings"][0]


@pytest.mark.parametrize(
    "policy",
    ["", "[" * 10_000, '{"holder": 1}', {"tolerance": "lots"}],
    ids=["empty", "deep", "type", "value"],
)
def test_an_annotation_that_makes_no_sense_is_a_warning(policy):
    plan = plan_with(policy)
    assert sizes(plan) == {"a": 2, "b": 2}
    assert "the policy on the Lease node-shuffler cannot be read" in plan["warnings"][0]
