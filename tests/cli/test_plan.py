"""`shuffler plan` foretells what the controller does, and changes nothing."""

import json
from collections import Counter

import pytest
from click.testing import CliRunner

from shuffler import new_command, with_plugin
from shuffler.api import keys
from shuffler.cli import main
from tests.inspection.dump.samples import json_of, node, run_on, scheduler, sizes
from tests.support.cluster import SCHEDULERS, leases
from tests.support.waiting import eventually_equal

FAIR = [scheduler("a"), scheduler("b"), *(node(f"n{n}", "ab"[n % 2]) for n in range(12))]


@pytest.fixture
def plan(cluster):
    def run(*flags, command=main):
        return json_of(
            CliRunner().invoke(command, ["plan", f"--kubeconfig={cluster.kubeconfig}", "-ojson", *flags])
        )

    return run


def test_the_controller_makes_the_moves_that_were_planned(cluster, controller, plan):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(17, owner="a", labels={"zone": "east"})
    cluster.add_nodes(9, labels={"zone": "west"})
    cluster.add_nodes(4, owner="b", labels={"zone": "west"}, annotations={"nodeshuffler.io/pin": "b"})
    recorder = cluster.record()

    def check(what_if, change, expected):
        recorder.clear()
        planned = plan("--spread-by=zone", *what_if)
        assert (sizes(planned), recorder.writes()) == (expected, [])
        change()
        eventually_equal(cluster.sizes, expected)
        eventually_equal(lambda: plan("--spread-by=zone")["moves"], [])
        assert Counter((move.old_owner, move.new_owner) for move in recorder.moves()) == Counter(
            (move["from"], move["to"]) for move in planned["moves"]
        )

    def weigh(name, weight):
        return lambda: cluster.patch(f"{SCHEDULERS}/{name}", {"spec": {"weight": weight}})

    check([], lambda: controller("--spread-by=zone", "--settle=100ms"), {"a": 15, "b": 15})
    check(["--add-scheduler=c"], lambda: cluster.add_scheduler("c"), {"a": 10, "b": 10, "c": 10})
    check(["--weight=c=3"], weigh("c", 3), {"a": 6, "b": 6, "c": 18})
    check(["--remove-scheduler=c"], lambda: cluster.delete_scheduler("c"), {"a": 15, "b": 15})
    check(["--weight=b=0"], weigh("b", 0), {"a": 30})


def test_a_new_pool_beside_tolerated_drift_goes_where_it_was_planned_to(cluster, controller, plan):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(14, owner="a", labels={"zone": "east"})
    cluster.add_nodes(6, owner="b", labels={"zone": "east"})
    cluster.add_nodes(10, labels={"zone": "west"})
    flags = "--spread-by=zone", "--tolerance=5"
    recorder, planned = cluster.record(), plan(*flags)
    assert (sizes(planned), len(planned["moves"]), planned["tolerated"]) == ({"a": 19, "b": 11}, 10, 4)

    expected = cluster.owners() | {move["node"]: move["to"] for move in planned["moves"]}
    running = controller(*flags)

    eventually_equal(cluster.owners, expected)
    eventually_equal(lambda: running.metric("shuffler_imbalance_nodes"), 0)
    eventually_equal(lambda: len(recorder.writes()), 10)


def test_what_kubectl_writes_gives_the_plan_of_the_live_cluster(cluster, plan, tmp_path):
    cluster.add_beating_scheduler("a")
    cluster.add_beating_scheduler("b", by_lease=True)
    cluster.add_nm_node(cluster.add_nodes(5, owner="a", full_size=True)[0], owner="a")
    cluster.add_nm_node("alone")
    live = plan("--spread-by=capacity")
    assert sizes(live) == {"a": 3, "b": 3}
    for form in ("json", "yaml"):
        dump = tmp_path / form
        dump.write_text(cluster.kubectl("get", "nodes,nmnodes,schedulers,leases", "-A", "-o", form))
        assert plan("--spread-by=capacity", f"-f{dump}") | {"stateSource": live["stateSource"]} == live
    table = CliRunner().invoke(main, ["plan", "-f-"], input=cluster.kubectl("get", "nodes"))
    assert table.exit_code == 2
    assert "kubectl's table" in table.stderr


def test_planning_writes_nothing_and_calls_no_plugin_point_with_effects(cluster, plan):
    called = set()

    class Spy:
        def filter(self, node, scheduler):
            called.add("filter")
            return True

        def reserve(self, node, scheduler):
            called.add("reserve")

        def permit(self, node, scheduler):
            called.add("permit")

        def post_bind(self, node, scheduler):
            called.add("post_bind")

    def writes():
        kinds = ("nodes", "nmnodes", "schedulers", "nodepartitions", "events")
        return [
            line
            for line in cluster.request("GET", "/metrics").text.splitlines()
            if line.startswith("apiserver_request_total{")
            and any(f'resource="{kind}"' in line for kind in kinds)
            and not any(f'verb="{verb}"' in line for verb in ("GET", "LIST", "WATCH"))
        ]

    cluster.add_scheduler("a")
    cluster.add_nodes(4)
    before = writes()
    assert before
    assert sizes(plan("--add-scheduler=b", command=new_command(with_plugin("Spy", Spy)))) == {"a": 2, "b": 2}
    assert (called, writes(), cluster.metadata(leases())) == ({"filter"}, before, {})


def test_the_table_shows_sizes_pools_and_moves():
    nodes = [node(f"{zone}{n}", "a", labels={"zone": zone}) for zone in "xy" for n in (1, 2)]
    result = run_on([scheduler("a"), *nodes], "plan", "--spread-by=zone", "--add-scheduler=b")
    schedulers, pools, moves, summary = (
        [line.split() for line in part.splitlines()] for part in result.stdout.split("\n\n")
    )
    assert schedulers[1:] == [["a", "Active", "4", "2"], ["b", "Active", "0", "2"]]
    assert [row[-3:] for row in pools[1:]] == [["a", "2", "1"], ["b", "0", "1"]] * 2
    assert [(name[0], *rest) for name, *rest in moves[1:]] == [
        (zone, "a", "b", "TooManyNodesInThisPartition") for zone in "xy"
    ]
    assert " ".join(summary[0]) == "Moves: 2, because b joins."


def test_what_ifs_combine():
    flags = ["--add-scheduler=c", "--add-scheduler=d", "--remove-scheduler=a", "--weight=d=2"]
    planned = json_of(run_on(FAIR, "plan", "-ojson", *flags))
    assert (sizes(planned), len(planned["moves"])) == ({"b": 3, "c": 3, "d": 6}, 9)


def test_an_added_scheduler_takes_its_spec_from_the_policy_file(tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text(
        "apiVersion: nodeshuffler.io/v1alpha1\nkind: ShufflerConfiguration\nschedulers: {c: {weight: 4}}"
    )
    planned = json_of(run_on(FAIR, "plan", "-ojson", f"--config={policy}", "--add-scheduler=c"))
    assert sizes(planned) == {"a": 2, "b": 2, "c": 8}


@pytest.mark.parametrize(("tolerance", "moves", "tolerated"), [(0, 1, 0), (1, 0, 1)])
def test_drift_moves_nodes_only_past_the_tolerance(tolerance, moves, tolerated):
    drifted = [*FAIR, node("x", "a"), node("y", "a")]
    planned = json_of(run_on(drifted, "plan", "-ojson", f"--tolerance={tolerance}"))
    assert (len(planned["moves"]), planned["tolerated"]) == (moves, tolerated)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--add-scheduler=a", "there is a scheduler a already"),
        ("--add-scheduler=Big", "'Big' cannot name a Scheduler"),
        ("--remove-scheduler=aa", "there is no scheduler 'aa'; did you mean a?"),
        ("--weight=z=1", "there is no scheduler 'z'"),
        ("--weight=a", "'a' is not a weight"),
        ("--weight=a=-1", "'a=-1' is not a weight"),
    ],
)
def test_an_impossible_what_if_is_refused(flag, message):
    result = run_on(FAIR, "plan", flag)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"Error: {message}")


@pytest.mark.parametrize(("phase", "moves"), [("Offered", 0), ("Releasing", 2)])
def test_a_what_if_withdraws_an_offer_but_not_a_release(phase, moves):
    handoff = json.dumps({"id": "x", "from": "a", "to": "b", "phase": phase})
    nodes = [node("n", "a", annotations={keys.HANDOFF: handoff}), node("m", "b")]
    nodes += [node(f"n{number}", "a") for number in range(8)]
    planned = json_of(run_on([scheduler("a"), scheduler("b"), *nodes], "plan", "--weight=a=9", "-ojson"))
    assert len(planned["moves"]) == moves
