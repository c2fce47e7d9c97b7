"""A group's members are built on the user's own configuration, and the real kube-scheduler runs them."""

import copy
from pathlib import Path

import pytest
import yaml

from shuffler.admin.group_config import GroupConfig
from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.api.keys import LABEL
from shuffler.errors import InputError
from shuffler.sandbox.extender import SlowExtender
from shuffler.sandbox.kube_scheduler import KubeScheduler
from tests.support.cluster import NODES
from tests.support.pods import PODS, add_pod
from tests.support.waiting import eventually

OWN_FILE = Path(__file__).with_name("own_configuration.yaml")
OWN = yaml.safe_load(OWN_FILE.read_text())
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PERCENTAGE = "percentageOfNodesToScore"


def configurations(base=None, members=2, nodes=None, retired=(), **fields):
    group = GroupConfig(SchedulerConfig("shards", base=base, **fields), members, nodes, retired)
    return [member.configuration() for member in group.member_configs()]


def terms(profile):
    (entry,) = (each for each in profile["pluginConfig"] if each["name"] == "NodeAffinity")
    return entry["args"]["addedAffinity"][REQUIRED]["nodeSelectorTerms"]


def only_in(partition):
    return {"key": LABEL, "operator": "In", "values": [partition]}


def with_plugins(**plugins):
    return {"profiles": [{"plugins": plugins}]}


def with_affinity(affinity):
    return {"profiles": [{"pluginConfig": [{"name": "NodeAffinity", "args": {"addedAffinity": affinity}}]}]}


def test_the_users_settings_stay_and_our_label_joins_each_of_their_terms():
    base = copy.deepcopy(OWN)
    _, second = configurations(base)
    assert base == OWN
    (theirs,), (ours,) = OWN["profiles"], second["profiles"]
    assert (second["extenders"], second["parallelism"]) == (OWN["extenders"], 8)
    assert (ours["schedulerName"], ours["plugins"]) == ("shards-2", theirs["plugins"])
    assert ours["pluginConfig"][0] == theirs["pluginConfig"][0]
    by_label, by_name = terms(theirs)
    assert terms(ours) == [
        {"matchExpressions": [*by_label["matchExpressions"], only_in("shards-2")]},
        by_name | {"matchExpressions": [only_in("shards-2")]},
    ]
    assert second["leaderElection"] == {
        "leaderElect": True,
        "leaseDuration": "20s",
        "resourceName": "kube-scheduler-shards-2",
        "resourceNamespace": "kube-system",
    }


def test_a_generated_file_can_be_the_base_of_another_partition():
    _, second = configurations(SchedulerConfig("batch").configuration())
    assert terms(second["profiles"][0]) == [{"matchExpressions": [only_in("shards-2")]}]


def test_an_unconfined_scheduler_keeps_the_users_profile_as_it_is():
    (profile,) = SchedulerConfig("free", confined=False, base=OWN).configuration()["profiles"]
    assert profile == OWN["profiles"][0] | {"schedulerName": "free"}


def test_only_the_first_member_adopts_and_never_a_present_members_name():
    first, second = configurations(OWN, retired=["shards-10", "shards-2", "shards-3", "shards-3"])
    own, *adopted = first["profiles"]
    assert adopted == [own | {"schedulerName": name} for name in ("shards-3", "shards-10")]
    assert len(second["profiles"]) == 1


@pytest.mark.parametrize(("names", "used"), [(["a", "shards", "pool"], 1), (["pool", "shards-2"], 0)])
def test_of_several_profiles_all_members_get_the_one_named_as_the_first_or_as_the_group(names, used):
    profiles = [
        {"schedulerName": name, "plugins": {"score": {"disabled": [{"name": name}]}}} for name in names
    ]
    made = configurations({"profiles": profiles}, group="pool")
    assert [each["profiles"][0]["plugins"] for each in made] == [profiles[used]["plugins"]] * 2


@pytest.mark.parametrize(
    ("base", "members", "nodes", "expected"),
    [
        (None, 4, 0, 12),
        (None, 4, 2000, 8),
        (None, 2, 50_000, 2),
        (None, 64, 2000, 1),
        (None, 2, None, 5),
        (None, 1, 2000, None),
        ({PERCENTAGE: 100}, 4, 2000, 25),
        ({PERCENTAGE: 100, "profiles": [{PERCENTAGE: 40}]}, 4, 2000, 10),
        ({PERCENTAGE: 100, "profiles": [{PERCENTAGE: 0}]}, 4, 2000, 8),
    ],
)
def test_the_nodes_to_score_are_divided_among_the_members(base, members, nodes, expected):
    for each in configurations(base, members, nodes):
        assert each["profiles"][0].get(PERCENTAGE, each.get(PERCENTAGE)) == expected


@pytest.mark.parametrize(
    ("theirs", "flag", "expected"),
    [
        (None, None, {"qps": 500, "burst": 1000}),
        ({"qps": 0, "kubeconfig": "/etc/kubeconfig"}, None, {"qps": 500, "burst": 1000}),
        ({"qps": 12.25}, None, {"qps": 12.25, "burst": 25}),
        ({"qps": 120, "burst": 130}, None, {"qps": 120, "burst": 130}),
        ({"qps": 120, "burst": 130}, 900, {"qps": 900, "burst": 1800}),
        ({"qps": -1}, None, {"qps": -1}),
    ],
)
def test_the_flag_wins_over_the_files_rate_and_that_over_the_default(theirs, flag, expected):
    assert configurations({"clientConnection": theirs}, qps=flag)[1]["clientConnection"] == expected


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        ({"apiVersion": "v1", "kind": "ConfigMap"}, "kind is 'ConfigMap'"),
        ({"apiVersion": "kubescheduler.config.k8s.io/v1beta3"}, "v1beta3"),
        ({"extender": []}, "unknown field `extender`"),
        ({"profiles": {"schedulerName": "a"}}, "at `profiles`"),
        ({"profiles": [None]}, r"at `profiles\[0\]`"),
        ({"profiles": [{"schedulerName": "a"}, {"schedulerName": "b"}]}, "several profiles"),
        ({PERCENTAGE: 101}, PERCENTAGE),
        ({"clientConnection": {"qps": float("nan")}}, "qps"),
        (with_plugins(filter={"disabled": [{"name": "NodeAffinity"}]}), "disables the filter"),
        (with_plugins(multiPoint={"disabled": [{"name": "*"}]}), "disables the filter"),
        (
            with_plugins(
                multiPoint={"enabled": [{"name": "NodeAffinity"}]}, filter={"disabled": [{"name": "*"}]}
            ),
            "disables the filter",
        ),
        ({"profiles": [{"pluginConfig": [{"name": "NodeAffinity"}] * 2}]}, "twice"),
        (with_affinity({REQUIRED: {"nodeSelectorTerms": [{}]}}), "empty term"),
        (with_affinity({REQUIRED: []}), "addedAffinity"),
        ({"extenders": [{"urlPrefix": "https://a", "tlsConfig": {"caFile": "/etc/ca.crt"}}]}, "in caData"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(base, cause):
    with pytest.raises(InputError, match=cause):
        GroupConfig(SchedulerConfig("shards", base=base), 2).objects()


@pytest.mark.parametrize(
    "plugins",
    [
        {"score": {"disabled": [{"name": "*"}]}},
        {"multiPoint": {"disabled": [{"name": "*"}], "enabled": [{"name": "NodeAffinity"}]}},
        {"multiPoint": {"disabled": [{"name": "*"}]}, "filter": {"enabled": [{"name": "NodeAffinity"}]}},
    ],
)
def test_plugins_may_be_disabled_as_long_as_the_affinity_still_filters(plugins):
    assert configurations(with_plugins(**plugins))[0]["profiles"][0]["plugins"] == plugins


def test_the_real_scheduler_binds_an_adopted_names_pods_in_its_partition_by_the_users_rules(cluster):
    def outcome(name):
        pod = cluster.get(f"{PODS}/{name}")
        return pod["spec"].get("nodeName") or pod["status"].get("conditions", [{}])[0].get("message", "")

    cluster.add_node("ours", labels={LABEL: "adopter", "pool": "batch"})
    cluster.add_node("other-pool", labels={LABEL: "adopter"})
    cluster.add_node("retired", labels={LABEL: "adopter-3", "pool": "batch"})
    cluster.add_node("spare", labels={LABEL: "adopter-2"})
    # The user's file disables the plugin that minds taints.
    cluster.patch(f"{NODES}/ours", {"spec": {"taints": [{"key": "kept", "effect": "NoSchedule"}]}})
    with SlowExtender(delay=0) as extender:
        base = OWN | {"extenders": extender.configuration()["extenders"]}
        first, _ = GroupConfig(
            SchedulerConfig("adopter", base=base), 2, retired=["adopter-3"]
        ).member_configs()
        with KubeScheduler(cluster.control_plane, first):
            add_pod(cluster, "fits", "adopter-3", marked=False)
            assert eventually(lambda: outcome("fits")) == "ours"
            add_pod(cluster, "too-many", "adopter-3", marked=False)
            assert "3 node(s) didn't match scheduler-enforced" in eventually(lambda: outcome("too-many"))
            extender.process.kill()
            add_pod(cluster, "small", "adopter-3", 1, marked=False)
            assert extender.url in eventually(lambda: outcome("small"))
