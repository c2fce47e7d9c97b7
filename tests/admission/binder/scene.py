"""A seeded cluster: pods that are bound long since, rivals on their way, and probes to be judged.

Amounts are few and small, so that many a probe fits a node exactly or misses it by one. The pods of one
topic have labels or a namespace of their own, and so leave those of the others alone.
"""

import random
from dataclasses import dataclass

from testbed.nodes import node_body
from tests.admission.binder.objects import (
    DRIVER,
    GPU,
    NAMESPACES,
    attach_limits,
    bound_claim,
    container,
    mounting,
    requesting,
    required,
)
from tests.admission.pods import HOST, REQUIRED, ZONE, pod
from tests.support.api import NODES

HOME, NEAR, FAR, OPEN = ALL_NAMESPACES = "scene-home", "scene-near", "scene-far", "scene-open"
UNCOUNTED = "spread among pods that have none"

_RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
_RACK, _DISK, _EBS = "example.com/rack", "example.com/disk", "ebs.csi.aws.com"
_UNITS = {"cpu": "{}", "memory": "{}Gi", "ephemeral-storage": "{}G", "hugepages-2Mi": "{}Gi", GPU: "{}"}
_TEAMS = {HOME: "red", NEAR: "red", FAR: "blue"}
_NODE_COUNT = 12


@dataclass
class Actor:
    """A pod. A probe has no node."""

    name: str
    topic: str
    namespace: str
    labels: dict
    spec: dict
    node: str | None
    leaving: bool = False  # It is deleted, and lingers for its grace period.

    @property
    def key(self):
        return f"{self.namespace}/{self.name}"

    def body(self, scheduler, **more):
        return pod(self.name, scheduler, 0, metadata={"labels": self.labels}, **self.spec, **more)


class Scene:
    """`minor` is that of Kubernetes."""

    def __init__(self, seed, minor):
        self.seed, self._random, self._minor = seed, random.Random(seed), minor
        self._pick, self._between, self._sample = (
            self._random.choice,
            self._random.randint,
            self._random.sample,
        )
        self.nodes = [f"scene-{number}" for number in range(_NODE_COUNT)]
        self.old, self.rivals, self.probes = [], [], []
        self.objects = [  # Each with its collection.
            (NAMESPACES, {"metadata": {"name": name, "labels": {"team": _TEAMS.get(name, "none")}}})
            for name in ALL_NAMESPACES
        ]
        self._requests()
        self._ports()
        self._anti_affinity()
        self._affinity()
        self._spreads()
        self._claims()
        self._attach_limits()
        self.objects += map(self._node, range(_NODE_COUNT))

    def _add(self, role, topic, spec=(), labels=(), *, namespace=HOME, node=None, leaving=False):
        name = f"pod-{len(self.old) + len(self.rivals) + len(self.probes)}"
        node = None if role is self.probes else node or self._pick(self.nodes[2:9])
        spec = dict(spec) | ({"terminationGracePeriodSeconds": 600} if leaving else {})
        role.append(Actor(name, topic, namespace, dict(labels), spec, node, leaving))

    def _maybe(self, fields, chance=0.5):
        return fields if self._random.random() < chance else {}

    def _node(self, number):
        """The rivals take the last pod of the first node, and all but the last of the second."""
        name = self.nodes[number]
        room = {each: unit.format(self._between(3, 7)) for each, unit in _UNITS.items()}
        pods = sum(each.node == name for each in (*self.old, *self.rivals))
        room["pods"] = str(pods + number if number < 2 else 110)
        if number == 2:
            del room[GPU]
        # Zone d has only tainted nodes, and zone c no ssd, so that a spread's node policies matter.
        zone = "aabbaabccdd"[number : number + 1]
        labels = {ZONE: zone} if zone else {}
        labels |= {_DISK: "hdd" if zone == "c" or number == 4 else "ssd"}
        labels |= {_RACK: self._pick(["1", "2", ""])} if number % 5 != 3 else {}
        spec = {"taints": [{"key": "special", "effect": "NoSchedule"}]} if zone == "d" else {}
        return NODES, node_body(name, labels=labels) | {"spec": spec, "status": {"capacity": room}}

    def _requests(self):
        def amounts(most, *always):
            names = dict.fromkeys([*always, self._pick(["cpu", "memory"])])
            return {name: _UNITS[name].format(self._between(1, most)) for name in names}

        def starting(*kinds):
            first = [container(f"init-{n}", amounts(2, "cpu"), **kind) for n, kind in enumerate(kinds)]
            return {"initContainers": first, **requesting(amounts(1, "cpu"))}

        def fractions():
            cpu, memory = ["499m", "0.5", "500001u", "1"], ["0.5Gi", "536870913", "1G", "536870911500m"]
            parts = [{"cpu": self._pick(cpu), "memory": self._pick(memory)} for _ in range(2)]
            return {"containers": [container(f"part-{n}", each) for n, each in enumerate(parts)]}

        sidecar = {"restartPolicy": "Always"}
        overhead = {"podFixed": {"cpu": "1", "memory": "1Gi"}}
        self.objects.append(
            (_RUNTIME_CLASSES, {"metadata": {"name": "scene"}, "handler": "scene", "overhead": overhead})
        )
        makers = {name: lambda name=name: requesting(amounts(4, name)) for name in _UNITS}
        makers |= {
            "fractions": fractions,
            "init containers": lambda: starting({}, {}),
            "sidecars": lambda: starting(*self._sample([sidecar, sidecar, {}], 2)),
            "overhead": lambda: {"runtimeClassName": "scene", **requesting(amounts(2))},
        }
        if self._minor >= 34:
            makers["pod-level resources"] = lambda: {
                "resources": {"requests": amounts(3)},
                **requesting({"cpu": "500m", "memory": "1Mi"}),
                **self._maybe({"runtimeClassName": "scene"}),
            }
        for kinds in ([sidecar, {}], [{}, sidecar]):  # Only an init container after a sidecar runs beside it.
            self._add(self.probes, "sidecars", starting(*kinds))
        self._add(self.probes, "pod count")
        self._add(self.rivals, "pod count", node=self.nodes[0])
        for node in self._sample(self.nodes, 5):
            self._add(self.old, "requests", requesting(amounts(2)), node=node, leaving=not self.old)
        for node, (topic, make) in zip(self.nodes[1:], makers.items(), strict=False):
            self._add(self.rivals, topic, make(), node=node)
            self._add(self.rivals, topic, make())
            for _ in range(2):
                self._add(self.probes, topic, make())

    def _ports(self):
        def spec(address, protocol="TCP", place="main", number=80):
            port = {"containerPort": 80, "hostPort": number, "hostIP": address, "protocol": protocol}
            if place == "host network":
                return {"hostNetwork": True, "containers": [container(ports=[{"containerPort": 80}])]}
            if place == "main":
                return {"containers": [container(ports=[port])]}
            kind = {"restartPolicy": "Always"} if place == "sidecar" else {}
            return {"initContainers": [container("init", ports=[port], **kind)]}

        specs = [spec(address) for address in ("", "0.0.0.0", "192.0.2.1", "192.0.2.2", "::")]
        specs += [spec("", "UDP"), spec("", number=self._pick([0, 81]))]
        specs += (spec("", place=place) for place in ("host network", "init", "sidecar"))
        for node, each in zip(self._sample(self.nodes[1:], len(specs)), specs, strict=True):
            self._add(self.rivals, "ports", each, node=node)
            self._add(self.probes, "ports", each)

    def _anti_affinity(self):
        """Either side may have the terms, and the other only labels."""

        def expression(operator, *values):
            return {"matchExpressions": [{"key": "rev", "operator": operator, "values": values}]}

        variants = {
            "own namespace": {},
            "namespaces": {"namespaces": [NEAR, FAR]},
            "any namespace": {"namespaceSelector": {}},
            "namespaceSelector": {"namespaceSelector": {"matchLabels": {"team": "blue"}}},
            "namespaces and a selector": {
                "namespaces": [FAR],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": NEAR}},
            },
            "matchLabelKeys": {"matchLabelKeys": ["rev"], "namespaceSelector": {}},
            "mismatchLabelKeys": {"mismatchLabelKeys": ["rev"], "namespaceSelector": {}},
            "In": {"labelSelector": expression("In", "1", "3")},
            "NotIn": {"labelSelector": expression("NotIn", "1")},
            "DoesNotExist": {"labelSelector": expression("DoesNotExist")},
        }
        for number, (name, variant) in enumerate(variants.items()):
            topic, app = f"anti-affinity: {name}", {"app": f"apart-{number}"}
            selector = {"labelSelector": {"matchLabels": app, **variant.get("labelSelector", {})}}
            keys = [self._pick([HOST, ZONE]), _RACK]
            terms = [variant | selector | {"topologyKey": key} for key in keys]
            shy, plain = self._sample([self.rivals, self.probes], 2)
            self._add(
                shy, topic, required("podAntiAffinity", *terms[: self._between(1, 2)]), app | {"rev": "1"}
            )
            revisions = self._sample([{"rev": "1"}, {"rev": "2"}, {}], 3)
            for namespace, labels in zip(
                [HOME] * 3 if "labelSelector" in variant else _TEAMS, revisions, strict=True
            ):
                self._add(plain, topic, labels=app | labels, namespace=namespace)
        for selector in ({"labelSelector": {}}, {}):  # Every pod, and none.
            topic = "anti-affinity: empty selectors"
            spec = required("podAntiAffinity", {"topologyKey": _RACK, **selector})
            self._add(self.probes, topic, spec, namespace=OPEN)
            for node in self.nodes[2:4]:  # The second has no rack.
                self._add(self.rivals, topic, spec, namespace=OPEN, node=node)

    def _affinity(self):
        """The last node has no zone, and the fourth no rack."""
        cases = [([ZONE], None), ([HOST], None), ([ZONE, _RACK], None), ([ZONE, _RACK], 3), ([ZONE], -1)]
        for number, (keys, place) in enumerate([*cases, ([ZONE], None)]):
            app = {"app": f"together-{number}"}
            terms = ({"topologyKey": key, "labelSelector": {"matchLabels": app}} for key in keys)
            spec = required("podAffinity", *terms)
            if number == len(cases):
                self._add(self.old, "affinity", spec, app)
            self._add(self.rivals, "affinity", spec, app, node=place and self.nodes[place])
            self._add(self.probes, "affinity", spec, app)

    def _spreads(self):
        """As in a workload, the pods that a spread counts have it themselves. Not so in the last."""
        tolerant = {"tolerations": [{"key": "special", "operator": "Exists"}]}
        on_ssd = {"nodeSelector": {_DISK: "ssd"}}
        no_hdd = {"matchExpressions": [{"key": _DISK, "operator": "NotIn", "values": ["hdd"]}]}
        off_hdd = {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [no_hdd]}}}}
        honour = {"nodeTaintsPolicy": "Honor"}
        wider = honour | {"maxSkew": 2}
        variants = [
            ({"maxSkew": 2}, {}),
            ({"maxSkew": 3}, tolerant),
            ({"topologyKey": HOST}, {}),
            ({"topologyKey": _RACK}, {}),
            (honour, {}),
            (wider, tolerant | on_ssd),
            (honour, on_ssd),
            (honour, off_hdd),
            (wider | {"nodeAffinityPolicy": "Ignore"}, on_ssd),
            (wider | {"minDomains": 2}, on_ssd),
            (wider | {"minDomains": 3}, on_ssd),
        ]

        def spread(app, *rules):
            hard = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
            hard |= {"labelSelector": {"matchLabels": app}}
            return {"topologySpreadConstraints": [hard | each for each in rules]}

        for number, topic in enumerate(("spread", "spread: matchLabelKeys", UNCOUNTED)):
            app = {"app": f"spread-{number}"}
            keys = {"matchLabelKeys": ["rev"]} if "Keys" in topic else {}
            theirs, labels = {} if topic == UNCOUNTED else spread(app, keys), app | {"rev": "1"}
            # The first has one pod in each of the zones a and b, and a rival in a. Then every policy tells.
            old, rivals = ([1, 3], [5]) if number == 0 else ([1, 2, 7], [5, self._between(2, 11)])
            for place in old:
                self._add(self.old, topic, theirs, labels, node=self.nodes[place])
            self._add(self.old, topic, theirs, labels, node=self.nodes[6], leaving=True)
            for place in rivals:
                self._add(self.rivals, topic, theirs, labels, node=self.nodes[place])
            if number:
                self._add(self.rivals, topic, theirs, app | {"rev": "2"})
            self._add(self.rivals, topic, theirs, labels, namespace=NEAR)
            for rule, spec in variants if topic == "spread" else [variants[0], *self._sample(variants, 2)]:
                self._add(self.probes, topic, spread(app, rule | keys) | spec, labels)
        app = {"app": "spread-0"}
        for rules in (
            [honour, {"topologyKey": _RACK, "maxSkew": 3}],
            [{"labelSelector": {}}],
            [{"whenUnsatisfiable": "ScheduleAnyway"}],
        ):
            self._add(self.probes, "spread", spread(app, *rules), app)
        self._add(self.probes, "spread", spread(app, honour))  # It does not count itself.

    def _claims(self):
        for name, mode in (
            ("sole", "ReadWriteOncePod"),
            ("free", "ReadWriteOncePod"),
            ("many", "ReadWriteOnce"),
        ):
            source = {"csi": {"driver": "unlimited.example.com", "volumeHandle": name}}
            self.objects += bound_claim(HOME, f"scene-{name}", mode, **source)
            self._add(self.probes, "claims", mounting(f"scene-{name}"))
        self._add(self.rivals, "claims", mounting("scene-sole", "scene-many"))

    def _attach_limits(self):
        ours, migrated = ([f"scene-{kind}-{number}" for number in range(4)] for kind in ("csi", "ebs"))
        for name in ours:
            self.objects += bound_claim(HOME, name, "ReadWriteMany")
        for name in migrated:
            self.objects += bound_claim(HOME, name, awsElasticBlockStore={"volumeID": f"vol-{name[-1]}"})
        for number, node in enumerate(self.nodes[2:9]):
            limits = {DRIVER: None if number == 6 else 2 + number // 4, _EBS: 1 + number // 4}
            self.objects.append(attach_limits(node, limits))
            if number % 2:
                self._add(self.old, "attach limits", mounting(self._pick(ours)), node=node)
            claims = [*self._sample(ours, 2 - number % 2), *self._sample(migrated, number % 3)]
            self._add(self.rivals, "attach limits", mounting(*claims), node=node)
        for count in (1, 1, 2, 3):
            self._add(self.probes, "attach limits", mounting(*self._sample(ours, count)))
        for count in (1, 2):
            self._add(self.probes, "attach limits: in-tree", mounting(*self._sample(migrated, count)))
