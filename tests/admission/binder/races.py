"""A race for each of the binder's rules, and how to tell from the pods' nodes alone that it went wrong.

Each has three nodes of its own: a1 and a2 in zone a, and b1 in zone b. So the loser has somewhere to go.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.admission.binder.objects import (
    DRIVER,
    GPU,
    STORAGE_CLASSES,
    attach_limits,
    bound_claim,
    claim,
    container,
    mounting,
    requesting,
    required,
)
from tests.admission.pods import HOST, ZONE

NAMESPACE = "races"
LEFT, RIGHT, MEMBER = "left", "right", "member"
PLACES = ("a1", "a2", "b1")
ROOM = {"cpu": "3", "memory": "3Gi", GPU: "1", "pods": "9"}

_GANG = "scheduling.x-k8s.io/pod-group"


@dataclass
class Entrant:
    scheduler: str
    choice: str  # Where it goes at its first try, if it fits there.
    spec: dict = field(default_factory=dict)
    labels: dict = field(default_factory=dict)


@dataclass
class Race:
    name: str
    rule: str  # As `shuffler_binds_total` calls it.
    entrants: list[Entrant]
    went_wrong: Callable[..., bool]  # Given each entrant's place, or None.
    course: str = "at once"
    room: dict = field(default_factory=dict)
    objects: list = field(default_factory=list)
    losers: int = 0  # How many pods one scheduler would leave unschedulable.

    def node(self, place):
        return f"{self.name}-{place}"

    @property
    def pods(self):
        return [f"{self.name}-{number}" for number in range(len(self.entrants))]


def races(prefix):
    """Those of one prefix have nothing in common with those of another."""
    return [make(f"{prefix}-{make.__name__.strip('_').replace('_', '-')}") for make in _MAKERS]


def _same_node(one, other):
    return one is not None and one == other


def _same_zone(one, other):
    return bool(one and other) and one[0] == other[0]


def _twins(spec, labels=(), choices=("a1", "a1")):
    return [Entrant(by, to, spec, dict(labels)) for by, to in zip((LEFT, RIGHT), choices, strict=True)]


def _of(app, key):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}


def _cpu(name):
    return Race(name, "requests", _twins(requesting({"cpu": 2})), _same_node)


def _memory(name):
    return Race(name, "requests", _twins(requesting({"memory": "2Gi"})), _same_node)


def _extended_resource(name):
    return Race(name, "requests", _twins(requesting({GPU: 1})), _same_node)


def _pod_count(name):
    return Race(name, "requests", _twins({}), _same_node, room={"pods": "1"})


def _host_port(name):
    spec = {"containers": [container(ports=[{"containerPort": 80, "hostPort": 80}])]}
    return Race(name, "ports", _twins(spec), _same_node)


def _anti_affinity_of_the_first(name):
    shy, plain = required("podAntiAffinity", _of(name, HOST)), {"app": name}
    entrants = [Entrant(LEFT, "a1", shy), Entrant(RIGHT, "a1", labels=plain)]
    return Race(name, "anti_affinity", entrants, _same_node, course="in order")


def _anti_affinity_of_the_second(name):
    race = _anti_affinity_of_the_first(name)
    race.entrants.reverse()
    return race


def _anti_affinity_by_zone(name):
    entrants = _twins(required("podAntiAffinity", _of(name, ZONE)), {"app": name}, ("a1", "a2"))
    return Race(name, "anti_affinity", entrants, _same_zone)


def _gangs(name):
    """Each gang wants a zone to itself. Routing keeps a gang together, but not two."""

    def gang(scheduler, choice):
        term = _of(name, ZONE)
        term["labelSelector"]["matchExpressions"] = [{"key": _GANG, "operator": "NotIn", "values": [choice]}]
        return Entrant(scheduler, choice, required("podAntiAffinity", term), {"app": name, _GANG: choice})

    def share_a_zone(*places):
        return any(_same_zone(one, other) for one in places[::2] for other in places[1::2])

    return Race(name, "anti_affinity", [gang(LEFT, "a1"), gang(RIGHT, "a2")] * 2, share_a_zone)


def _spread(name):
    rule = _of(name, ZONE) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    entrants = _twins({"topologySpreadConstraints": [rule]}, {"app": name}, ("a1", "a2"))
    return Race(name, "spread", entrants, _same_zone)


def _affinity_to_its_own_kind(name):
    entrants = _twins(required("podAffinity", _of(name, ZONE)), {"app": name}, ("a1", "b1"))
    return Race(name, "affinity", entrants, lambda one, other: not _same_zone(one, other))


def _read_write_once_pod(name):
    entrants, objects = (
        _twins(mounting(name), (), ("a1", "b1")),
        bound_claim(NAMESPACE, name, "ReadWriteOncePod"),
    )
    return Race(name, "claim", entrants, lambda *places: all(places), objects=objects, losers=1)


def _attach_limit(name):
    entrants = [Entrant(by, "a1", mounting(f"{name}-{by}")) for by in (LEFT, RIGHT)]
    objects = [each for by in (LEFT, RIGHT) for each in bound_claim(NAMESPACE, f"{name}-{by}")]
    objects += (attach_limits(f"{name}-{place}", {DRIVER: 1}) for place in PLACES)
    return Race(name, "attach_limit", entrants, _same_node, objects=objects)


def _node_leaves_the_group(name):
    return Race(name, "group", [Entrant(MEMBER, "a1")], lambda place: place == "a1", course="node leaves")


def _volume_being_made(name):
    """The volume will be tied to a1, so the first pod can go nowhere else."""
    large = requesting({"cpu": 2})
    entrants = [Entrant(LEFT, "a1", large | mounting(name)), Entrant(RIGHT, "a1", large)]
    late = {"metadata": {"name": name}, "provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"}
    objects = [(STORAGE_CLASSES, late), claim(NAMESPACE, name, storageClassName=name)]
    return Race(name, "held", entrants, lambda _, other: other == "a1", "volume is made", objects=objects)


def _last_volume_being_made(name):
    """The first pod's volume will be the last that a1 can attach."""
    race, other = _volume_being_made(name), f"{name}-other"
    race.entrants = [Entrant(LEFT, "a1", mounting(name)), Entrant(RIGHT, "a1", mounting(other))]
    race.objects += [*bound_claim(NAMESPACE, other), attach_limits(race.node("a1"), {DRIVER: 1})]
    return race


_MAKERS = (
    _cpu,
    _memory,
    _extended_resource,
    _pod_count,
    _host_port,
    _anti_affinity_of_the_first,
    _anti_affinity_of_the_second,
    _anti_affinity_by_zone,
    _gangs,
    _spread,
    _affinity_to_its_own_kind,
    _read_write_once_pod,
    _attach_limit,
    _node_leaves_the_group,
    _volume_being_made,
    _last_volume_being_made,
)
