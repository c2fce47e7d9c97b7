"""A group's members are built on the user's own configuration, and the real kube-scheduler runs them."""

import copy
from pathlib import Path

import pytest
import yaml

from shuffler.admin.group_config import GroupConfig
from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.admin.scoring import remarks_on_weights
from shuffler.api.keys import GROUP, LABEL
from shuffler.errors import InputError
from shuffler.sandbox.extender import SlowExtender
from testbed.kube_scheduler import KubeScheduler
from tests.support.cluster import NODES
from tests.support.pods import PODS, add_pod
from tests.support.waiting import eventually

OWN_FILE = Path(__file__).with_name("own_configuration.yaml")
OWN = yaml.safe_load(OWN_FILE.read_text())
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
PERCENTAGE = "percentageOfNodesToScore"


def configurations(base=None, members=2, **fields):
    group = GroupConfig(SchedulerConfig("shards", base=base, **fields), members)
    return [member.configuration() for member in group.member_configs()]


def added_affinity(profile):
    (entry,) = (each for each in profile["pluginConfig"] if each["name"] == "NodeAffinity")
    return entry["args"]["addedAffinity"]


def terms(profile):
    return added_affinity(profile)[REQUIRED]["nodeSelectorTerms"]


def prefers(expression, weight=1):
    return {"weight": weight, "preference": {"matchExpressions": [expression]}}


def numbered(first, last=64, name="shards"):
    return [f"{name}-{number}" for number in range(first, last + 1)]


def in_group(group):
    return {"key": GROUP, "operator": "In", "values": [group]}


def only_in(partition):
    return {"key": LABEL, "operator": "In", "values": [partition]}


def with_plugins(**plugins):
    return {"profiles": [{"plugins": plugins}]}


def with_affinity(affinity):
    return {"profiles": [{"pluginConfig": [{"name": "NodeAffinity", "args": {"addedAffinity": affinity}}]}]}


def on_hosts(count):
    hosts = {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": [f"n{n}" for n in range(count)]}
    return with_affinity({REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [hosts]}]}})


def test_the_users_settings_stay_and_each_of_our_labels_joins_each_of_their_terms():
    base = copy.deepcopy(OWN)
    _, second = configurations(base)
    assert base == OWN
    (theirs,), (ours,) = OWN["profiles"], second["profiles"]
    assert (second["extenders"], second["parallelism"]) == (OWN["extenders"], 8)
    assert (ours["schedulerName"], ours["plugins"]) == ("shards-2", theirs["plugins"])
    assert ours["pluginConfig"][0] == theirs["pluginConfig"][0]
    by_label, by_name = terms(theirs)
    assert terms(ours) == [
        {"matchExpressions": [*by_label["matchExpressions"], in_group("shards")]},
        {"matchExpressions": [*by_label["matchExpressions"], only_in("shards-2")]},
        by_name | {"matchExpressions": [in_group("shards")]},
        by_name | {"matchExpressions": [only_in("shards-2")]},
    ]
    assert second["leaderElection"] == {
        "leaderElect": True,
        "leaseDuration": "20s",
        "resourceName": "kube-scheduler-shards-2",
        "resourceNamespace": "kube-system",
    }


def test_a_member_prefers_its_own_nodes_beside_what_the_user_prefers():
    theirs = prefers({"key": "disk", "operator": "Exists"}, 7)
    _, second = configurations(with_affinity({PREFERRED: [theirs]}))
    assert added_affinity(second["profiles"][0])[PREFERRED] == [theirs, prefers(only_in("shards-2"))]


def test_outside_a_group_a_scheduler_keeps_to_its_partition():
    (profile,) = SchedulerConfig("batch").configuration()["profiles"]
    only = {"matchExpressions": [only_in("batch")]}
    assert added_affinity(profile) == {REQUIRED: {"nodeSelectorTerms": [only]}}


@pytest.mark.parametrize("base", [None, OWN])
def test_a_generated_file_is_as_good_a_base_as_the_one_that_it_was_made_from(base):
    def alone(base):
        return SchedulerConfig("shards", base=base, qps=500).configuration()

    # A scheduler outside a group has the affinity that members once had.
    for earlier in (*configurations(base), *configurations(base, group="other"), alone(base)):
        assert configurations(earlier, qps=500) == configurations(base, qps=500)
        assert alone(earlier) == alone(base)


def test_an_unconfined_scheduler_keeps_the_users_profile_as_it_is():
    (profile,) = SchedulerConfig("free", confined=False, base=OWN).configuration()["profiles"]
    assert profile == OWN["profiles"][0] | {"schedulerName": "free"}


def test_only_the_first_member_adopts_and_never_a_present_members_name():
    first, second = configurations(OWN, group="shards", adopts=["shards-100", "shards-2", "shards-3", "old"])
    own, *adopted = first["profiles"]
    assert adopted == [own | {"schedulerName": name} for name in ("old", *numbered(3), "shards-100")]
    assert len(second["profiles"]) == 1


def test_the_unused_names_leave_out_those_that_are_taken_too_long_or_too_many():
    def adopts(name="shards", members=2, asked=(), taken=()):
        return GroupConfig(SchedulerConfig(name, group=name, adopts=asked), members, taken=taken).adopts

    assert adopts(members=64) == []
    assert adopts(asked=["shards-4"], taken=["shards-3", "shards-4"]) == numbered(4)
    assert adopts("x" * 61) == numbered(3, 9, "x" * 61)
    many = numbered(1, 250, "n")
    assert adopts(asked=many) == [*many, *numbered(3, 8)]


def test_each_unused_name_adds_a_few_lines_however_large_the_profile_is():
    def size(members):
        first = GroupConfig(SchedulerConfig("shards", base=on_hosts(1000)), members).member_configs()[0]
        return next(len(each["data"]["config.yaml"]) for each in first.objects() if "data" in each)

    assert size(1) - size(64) < 63 * 100


@pytest.mark.parametrize(("names", "used"), [(["a", "shards", "pool"], 1), (["pool", "shards-2"], 0)])
def test_of_several_profiles_all_members_get_the_one_named_as_the_first_or_as_the_group(names, used):
    profiles = [
        {"schedulerName": name, "plugins": {"score": {"disabled": [{"name": name}]}}} for name in names
    ]
    made = configurations({"profiles": profiles}, group="pool")
    assert [each["profiles"][0]["plugins"] for each in made] == [profiles[used]["plugins"]] * 2


@pytest.mark.parametrize("base", [{}, {PERCENTAGE: 100}, {PERCENTAGE: 100, "profiles": [{PERCENTAGE: 40}]}])
def test_each_member_scores_as_many_nodes_as_one_scheduler(base):
    def percentages(file):
        return file.get(PERCENTAGE), file.get("profiles", [{}])[0].get(PERCENTAGE)

    assert {percentages(each) for each in configurations(base, 4)} == {percentages(base)}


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
        ({"extenders": [{"urlPrefix": "https://a", "tlsConfig": {"caData": "a" * 2**20}}]}, "1 MiB"),
        (with_affinity({PREFERRED: [{"preference": []}]}), "addedAffinity"),
        (with_plugins(score={"enabled": [{"name": "NodeAffinity", "weight": "2"}]}), "weight"),
        (on_hosts(1200), "too large to repeat"),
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


def weighs(name, weight=None):
    return {"enabled": [{"name": name} | ({"weight": weight} if weight else {})]}


# With the plugins whose score is remarked on.
WEIGHTS = [
    ({}, []),
    ({"score": weighs("NodeResourcesFit", 2)}, []),
    ({"multiPoint": weighs("NodeAffinity")}, []),
    ({"score": {"disabled": [{"name": "NodeAffinity"}]}}, ["NodeAffinity"]),
    ({"score": weighs("NodeResourcesFit", 5)}, ["NodeAffinity"]),
    ({"score": weighs("NodeAffinity", 3)}, ["TaintToleration"]),
    ({"multiPoint": weighs("NodeAffinity", 9), "score": weighs("NodeAffinity", 2)}, []),
    ({"multiPoint": weighs("TaintToleration")}, ["TaintToleration"]),
    ({"score": {"disabled": [{"name": "*"}]}}, ["NodeAffinity", "TaintToleration"]),
]


@pytest.mark.parametrize(("plugins", "remarked"), WEIGHTS)
def test_weights_that_defeat_the_preference_or_a_holds_taint_are_remarked_on(plugins, remarked):
    assert [each.split()[3] for each in remarks_on_weights({"plugins": plugins})] == remarked


def outcome(cluster, name):
    pod = cluster.get(f"{PODS}/{name}")
    return pod["spec"].get("nodeName") or pod["status"].get("conditions", [{}])[0].get("message", "")


def test_under_any_of_64_names_the_real_scheduler_fills_its_nodes_and_then_the_groups_by_the_users_rules(
    cluster,
):
    def placed(name, scheduler, cpu=20):
        add_pod(cluster, name, scheduler, cpu, marked=False)
        return eventually(lambda: outcome(cluster, name))

    batch = {"pool": "batch"}
    cluster.add_node("ours", labels={LABEL: "adopter", **batch})  # It has yet to get the group's label.
    cluster.add_node("spare", labels={LABEL: "adopter-2", GROUP: "adopter"})
    cluster.add_node("other-pool", labels={LABEL: "adopter", GROUP: "adopter"})
    cluster.add_node("other-group", labels={LABEL: "other", GROUP: "other", **batch})
    # The user's file packs nodes, and disables the filter that minds taints.
    add_pod(cluster, "attraction", "other", 10, nodeName="spare")
    cluster.patch(f"{NODES}/ours", {"spec": {"taints": [{"key": "kept", "effect": "NoSchedule"}]}})
    with SlowExtender(delay=0) as extender:
        base = OWN | {"extenders": extender.configuration()["extenders"]}
        (first,) = GroupConfig(SchedulerConfig("adopter", base=base), 1).member_configs()
        with KubeScheduler(cluster.control_plane, first):
            assert placed("first", "adopter-64") == "ours"
            assert placed("second", "adopter-3") == "spare"
            assert "2 node(s) didn't match scheduler-enforced" in placed("too-many", "adopter")
            extender.process.kill()
            assert extender.url in placed("small", "adopter-3", 1)


@pytest.mark.parametrize(("hosts", "adopts"), [(1155, []), (340, numbered(1, 137, "n"))])
def test_the_real_scheduler_reads_the_largest_profiles_that_we_repeat(cluster, hosts, adopts):
    def first(hosts):
        template = SchedulerConfig("large", group="large", adopts=adopts, base=on_hosts(hosts))
        return GroupConfig(template, 1).member_configs()[0]

    with pytest.raises(InputError, match="too large to repeat"):
        first(hosts + 10)
    cluster.add_node("ours", labels={LABEL: "large"})
    with KubeScheduler(cluster.control_plane, first(hosts)):
        add_pod(cluster, "pod", "large-64", marked=False)
        assert eventually(lambda: outcome(cluster, "pod")) == "ours"
