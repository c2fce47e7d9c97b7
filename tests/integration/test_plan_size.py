"""Very many pools, in the real controller and in `shuffler plan`."""

import subprocess
import sys

from tests.inspection.dump.samples import as_json, json_of, listed, node, run_on, scheduler, sizes
from tests.support.api import PARTITIONS
from tests.support.waiting import eventually, eventually_equal

NAMES = [f"s{number}" for number in range(200)]
HOSTNAME = "kubernetes.io/hostname"

# The limit of a real plan needs hundreds of Schedulers.
WITH_A_LOW_LIMIT = """
from shuffler import new_command
from shuffler.partitions.planning import optimum

optimum.MOST_PAIRS = 10
new_command()()
"""


def cluster_of(pool_size, owners):
    nodes = [
        node(f"n{n}", owners[n % len(owners)], labels={HOSTNAME: str(n // pool_size)}) for n in range(2000)
    ]
    return [*map(scheduler, NAMES), *nodes]


def test_plan_spreads_2000_nodes_by_hostname_among_200_schedulers_in_256_mib():
    capped = (
        "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28)); import shuffler.__main__"
    )
    command = [sys.executable, "-c", capped, "plan", f"--spread-by={HOSTNAME}", "-f-"]
    dump = as_json(listed(cluster_of(1, NAMES[:100])))
    result = subprocess.run(command, input=dump, capture_output=True, encoding="utf-8", check=False)
    assert (result.returncode, result.stderr) == (0, "")
    assert "\nMoves: 1000, because" in result.stdout


def test_plan_and_explain_name_the_cause_of_a_refusal():
    objects, spread = cluster_of(2, [None, "s0"]), f"--spread-by={HOSTNAME}"
    planned = json_of(run_on(objects, "plan", spread, "-ojson"))
    [warning] = planned["warnings"]
    assert warning.startswith("no node moves for fairness: 1,000 pools and 200 schedulers make 201,000 pairs")
    assert (len(planned["moves"]), sizes(planned).pop("s0"), len(sizes(planned))) == (1000, 1000, 200)
    assert f"n1 stays with s0, because {warning}." in run_on(objects, "explain", "n1", spread).stdout


def test_past_the_limit_the_controller_says_why_places_nodes_and_rebalances_once_it_can(cluster, controller):
    def conditions():
        statuses = [partition.get("status", {}) for partition in cluster.get(PARTITIONS)["items"]]
        return [(c["status"], c["reason"]) for status in statuses for c in status.get("conditions", ())]

    cluster.add_schedulers("a", "b")
    racks = [cluster.add_nodes(2, owner="a", labels={"rack": str(number)}) for number in range(5)]
    cluster.add_nodes(2)
    running = controller("--settle=100ms", "--spread-by=rack", program=("-c", WITH_A_LOW_LIMIT))
    eventually_equal(conditions, [("Unknown", "PlanTooLarge")] * 2)
    eventually(lambda: "6 pools and 2 schedulers make 18 pairs" in running.logs())
    assert cluster.sizes() == {"a": 10, "b": 2}

    cluster.add_scheduler("c")
    cluster.delete_scheduler("b")
    cluster.add_nodes(2)
    eventually_equal(cluster.sizes, {"a": 10, "c": 4})
    eventually_equal(conditions, [("Unknown", "PlanTooLarge")] * 2)

    cluster.delete_nodes(*racks[0], *racks[1], *racks[2])
    eventually_equal(conditions, [("True", "Balanced")] * 2)
    eventually_equal(
        lambda: [sorted(map(cluster.owners().get, rack)) for rack in racks[3:]], [["a", "c"]] * 2
    )
