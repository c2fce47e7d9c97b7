"""Weights, pools, selectors, pins and the policy file, on the real API server."""

import json
from collections import Counter

import pytest
from click.testing import CliRunner

from shuffler.api.keys import PIN
from shuffler.cli import main
from tests.support.api import PARTITIONS
from tests.support.cluster import NODES, SCHEDULERS
from tests.support.waiting import consistently, eventually, eventually_equal

QUICK = "--settle=100ms"
GPU = {"accelerator": "gpu"}
GPUS_ONLY = {"matchLabels": GPU}
LOADED = "shuffler_policy_last_reload_successful"


class ConfigMap:
    """A mounted policy, updated as the kubelet does it: by swapping the symlink `..data`."""

    def __init__(self, directory):
        self._directory = directory
        self._versions = 0
        self.path = directory / "policy.yaml"
        self.path.symlink_to("..data/policy.yaml")
        self.flag = f"--config={self.path}"

    def update(self, **fields):
        self._versions += 1
        version = self._directory / f"..{self._versions}"
        version.mkdir()
        head = {"apiVersion": "nodeshuffler.io/v1alpha1", "kind": "ShufflerConfiguration"}
        (version / "policy.yaml").write_text(json.dumps({**head, **fields}))
        link = self._directory / "..data_tmp"
        link.symlink_to(version.name)
        link.replace(self._directory / "..data")


@pytest.fixture
def config(tmp_path):
    return ConfigMap(tmp_path)


def shares(cluster, *pools):
    owners = cluster.owners()
    return [Counter(owners[name] for name in pool) for pool in pools]


def set_spec(cluster, name, **spec):
    cluster.patch(f"{SCHEDULERS}/{name}", {"spec": spec})


def test_a_cold_start_shares_totals_and_every_pool_by_weight_and_writes_each_node_once(cluster, controller):
    for name, weight in {"a": 1, "b": 1, "c": 2}.items():
        cluster.add_scheduler(name, weight=weight)
    plain = [cluster.add_nodes(12, labels={"zone": zone}) for zone in "xyz"]
    gpus = [cluster.add_nodes(4, labels={"zone": zone, **GPU}) for zone in "xyz"]
    recorder = cluster.record()
    controller(QUICK, "--spread-by=zone", "--spread-by=accelerator")

    eventually_equal(cluster.sizes, {"a": 12, "b": 12, "c": 24})
    assert shares(cluster, *plain) == [{"a": 3, "b": 3, "c": 6}] * 3
    assert shares(cluster, *gpus) == [{"a": 1, "b": 1, "c": 2}] * 3
    consistently(lambda: recorder.counts() == dict.fromkeys(cluster.owners(), 1), duration=0.3)


def test_a_spec_change_takes_effect_and_weight_0_moves_only_that_schedulers_nodes(cluster, controller):
    for name in "abc":
        cluster.add_scheduler(name)
        cluster.add_nodes(4, owner=name, prefix=name)
    recorder = cluster.record()
    controller(QUICK, "--tolerance=100")

    set_spec(cluster, "c", weight=0)
    eventually_equal(cluster.sizes, {"a": 6, "b": 6})
    assert [write.old_owner for write in recorder.writes()] == ["c"] * 4

    recorder.clear()
    set_spec(cluster, "a", weight=2)
    eventually_equal(cluster.sizes, {"a": 8, "b": 4})
    assert len(recorder.writes()) == 2

    set_spec(cluster, "b", nodeSelector={"matchLabels": {"kubernetes.io/hostname": "a-0000"}})
    eventually_equal(cluster.sizes, {"a": 11, "b": 1})
    assert cluster.owners()["a-0000"] == "b"


def test_a_pin_and_a_selector_hold_through_scale_out_and_outage_and_a_relabelled_node_moves(
    cluster, controller
):
    cluster.add_scheduler("a")
    cluster.add_scheduler("gpu", nodeSelector=GPUS_ONLY)
    heartbeats = [cluster.heartbeat("gpu"), cluster.add_beating_scheduler("pinned")]
    gpus = cluster.add_nodes(3, labels=GPU)
    pinned = cluster.add_nodes(2, annotations={PIN: "pinned"})
    plain = cluster.add_nodes(6)
    shuffler = controller(QUICK, "--scheduler-timeout=3s")
    eventually_equal(cluster.sizes, {"gpu": 3, "pinned": 4, "a": 4})
    recorder = cluster.record()

    cluster.add_schedulers("b", "c")
    eventually_equal(cluster.sizes, {"gpu": 3, "pinned": 2, "a": 2, "b": 2, "c": 2})

    for heartbeat in heartbeats:
        heartbeat.stop()
    eventually_equal(lambda: shuffler.metric("shuffler_schedulers", state="inactive"), 2)
    waiting = cluster.add_nodes(1, labels=GPU)
    eventually_equal(lambda: shuffler.metric("shuffler_unplaceable_nodes"), 6)
    assert shares(cluster, gpus, pinned, waiting) == [{"gpu": 3}, {"pinned": 2}, {None: 1}]
    assert recorder.counts().keys() <= set(plain)

    heartbeats[0].resume()
    eventually_equal(lambda: shares(cluster, waiting), [{"gpu": 1}])
    cluster.patch(f"{NODES}/{plain[0]}", {"metadata": {"labels": GPU}})
    cluster.patch(f"{NODES}/{gpus[0]}", {"metadata": {"labels": {"accelerator": None}}})
    eventually(lambda: cluster.owners()[plain[0]] == "gpu" and cluster.owners()[gpus[0]] in {"a", "b", "c"})


def test_a_reload_switches_on_spreading_by_capacity_and_then_by_schedulable(cluster, controller, config):
    cluster.add_schedulers("a", "b")
    large, small = cluster.add_nodes(4, owner="a"), cluster.add_nodes(4, owner="b")
    for name in large:
        cluster.patch(f"{NODES}/{name}/status", {"status": {"capacity": {"cpu": "96"}}})
    config.update()
    shuffler = controller(QUICK, config.flag)
    eventually_equal(
        lambda: shuffler.metric_by("shuffler_partition_target_nodes", "scheduler"), cluster.sizes()
    )
    recorder = cluster.record()

    config.update(spreadBy=["capacity"])
    eventually_equal(lambda: shares(cluster, large, small), [{"a": 2, "b": 2}] * 2)
    assert len(recorder.moves()) == 4

    cordoned = [name for name, owner in cluster.owners().items() if owner == "a"]
    for name in cordoned:
        cluster.patch(f"{NODES}/{name}", {"spec": {"unschedulable": True}})
    config.update(spreadBy=["schedulable"])
    eventually_equal(lambda: shares(cluster, cordoned, large + small), [{"a": 2, "b": 2}, {"a": 4, "b": 4}])
    assert len(recorder.moves()) == 8


def test_flags_win_over_the_file_and_nodes_that_stop_being_ready_are_shared_out(cluster, controller, config):
    cluster.add_schedulers("a", "b")
    large = cluster.add_nodes(2, owner="a")
    for name in large:
        cluster.patch(f"{NODES}/{name}/status", {"status": {"capacity": {"nvidia.com/gpu": "8"}}})
    small = cluster.add_nodes(4, owner="a") + cluster.add_nodes(6, owner="b")
    config.update(spreadBy=["kubernetes.io/hostname"], tolerance=100)
    controller(QUICK, config.flag, "--spread-by=capacity", "--spread-by=schedulable", "--tolerance=0")
    eventually_equal(lambda: shares(cluster, large, small), [{"a": 1, "b": 1}, {"a": 5, "b": 5}])

    broken = [name for name, owner in cluster.owners().items() if owner == "b" and name in small][:4]
    for name in broken:
        cluster.patch(
            f"{NODES}/{name}/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
        )
    eventually_equal(lambda: shares(cluster, broken, small), [{"a": 2, "b": 2}, {"a": 5, "b": 5}])


def test_the_file_gives_specs_to_godels_schedulers_and_a_bad_reload_keeps_them(cluster, controller, config):
    cluster.install_scheduler_spec({"type": "object"})
    assert cluster.add_scheduler("a", weight=9)["spec"] == {}
    cluster.add_schedulers("b", "gpu")
    gpus = cluster.add_nodes(2, labels=GPU)
    cluster.add_nodes(8)
    config.update(schedulers={"b": {"weight": 3}, "gpu": {"nodeSelector": GPUS_ONLY}})
    shuffler = controller(QUICK, config.flag)
    eventually_equal(cluster.sizes, {"a": 2, "b": 6, "gpu": 2})
    assert (shares(cluster, gpus), shuffler.metric(LOADED)) == ([{"gpu": 2}], 1)

    config.update(schedulers={"b": {"wieght": 1}})
    eventually_equal(lambda: shuffler.metric(LOADED), 0)
    eventually(lambda: "schedulers.b.wieght; did you mean weight?" in shuffler.logs())
    cluster.add_nodes(4)
    eventually_equal(cluster.sizes, {"a": 3, "b": 9, "gpu": 2})

    config.update(schedulers={"gpu": {"weight": 0}})
    eventually_equal(cluster.sizes, {"a": 7, "b": 7})
    assert shuffler.metric(LOADED) == 1


def test_a_scheduler_with_an_invalid_selector_is_unknown_and_says_why(cluster, controller):
    def published():
        return cluster.request("GET", f"{PARTITIONS}/odd").json().get("status")

    cluster.install_scheduler_spec({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    cluster.add_scheduler("odd", nodeSelector={"matchExpressions": [{"key": "gpu", "operator": "In"}]})
    cluster.add_scheduler("sound")
    cluster.add_nodes(1, owner="odd")
    cluster.add_nodes(3)
    controller(QUICK)

    eventually_equal(cluster.sizes, {"odd": 1, "sound": 3})
    eventually(lambda: "In needs values - at `spec.nodeSelector.matchExpressions[0]`" in str(published()))
    assert published()["state"] == "Unknown"
    set_spec(cluster, "odd", nodeSelector=None)
    eventually_equal(cluster.sizes, {"odd": 2, "sound": 2})


def test_status_shows_targets_by_selectors_and_an_objects_own_field_wins_over_the_file(cluster, config):
    cluster.add_scheduler("a", weight=1)
    cluster.add_scheduler("b")
    cluster.add_scheduler("gpu", nodeSelector=GPUS_ONLY)
    cluster.add_nodes(1, labels=GPU, owner="a")
    cluster.add_nodes(8, owner="a")
    config.update(schedulers={"a": {"weight": 0}, "b": {"weight": 3}})

    def targets(*flags):
        result = CliRunner().invoke(main, ["status", f"--kubeconfig={cluster.kubeconfig}", "-ojson", *flags])
        return {row["name"]: row["target"] for row in json.loads(result.stdout)["schedulers"]}

    assert targets() == {"a": 4, "b": 4, "gpu": 1}
    assert targets(config.flag) == {"a": 2, "b": 6, "gpu": 1}
