"""Seeded nodes, volumes and pods, with every field that tells where a pod fits.

Amounts are few and small, so that many a pod fits a node exactly or misses it by one.
"""

import random
from functools import partial

NAMESPACE = SCHEDULER = "fit"
FIELD = "field"  # The annotation that says what a pending pod is there to try.

NODES, VOLUMES = "/api/v1/nodes", "/api/v1/persistentvolumes"
PODS, CLAIMS = (f"/api/v1/namespaces/{NAMESPACE}/{kind}" for kind in ("pods", "persistentvolumeclaims"))
PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
STORAGE_CLASSES = "/apis/storage.k8s.io/v1/storageclasses"

_GPU, _HUGE_PAGES, _DISK = "example.com/gpu", "hugepages-2Mi", "ephemeral-storage"
_ZONE, _REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
_OLD_ZONE, _OLD_REGION = "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"
_UNITS = {"cpu": "{}", "memory": "{}Gi", _DISK: "{}G", _HUGE_PAGES: "{}Gi", _GPU: "{}"}
_LABELS = {"disk": ["ssd", "hdd", ""], "cores": ["2", "4", "04", "16", "many", "9" * 20]}
_ZONES = {_ZONE: "abc", _OLD_ZONE: "abc", _REGION: "xy", _OLD_REGION: "xy"}
_EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
_PRIORITIES = {"fit-low": -5, "fit-middle": 10, "fit-high": 1000, "fit-polite": 1000}
_BOUND = {"pv.kubernetes.io/bind-completed": "yes"}
_CLAIM = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
_EPHEMERAL = {"volumeClaimTemplate": {"spec": _CLAIM}}
_UNPUBLISHED_PORT = {"containers": [{"name": "main", "image": "pause", "ports": [{"containerPort": 80}]}]}
_ODD_ROOM = [("1", "1Gi"), ("999m", "1073741823"), ("1001m", "1073741824001m"), ("0.0001", "1e9")]
_ODD_REQUESTS = [  # One for each container.
    *({"cpu": each} for each in (["1e0"], ["1.0001"], ["500m", "0.5"], ["1n"], ["100u", "100u"], ["1k"])),
    *({"memory": each} for each in (["1G"], ["1000000001"], ["0.5Gi", "512Mi"], ["1073741824100m"], ["7Ei"])),
    {"memory": ["1073741823500m", "500m"]},
]


class Cases:
    """`minor` is that of Kubernetes. Where releases differ we follow the newest, so older ones get less."""

    def __init__(self, seed, minor):
        self._random = random.Random(seed)
        self._pick, self._between = self._random.choice, self._random.randint
        self._minor = minor
        self._names = [f"fit-{number}" for number in range(24)]
        self.objects = [*self._classes()]  # Each with its collection. A `status` is to be written afterwards.
        self.deleted = [f"{CLAIMS}/deleted"]  # They linger, for a finalizer or a grace period.
        self._add_nodes()
        claims = self._add_volumes()
        mixed = {
            "init containers": self._init_containers,
            "overhead": self._overhead,
            "node selector": self._node_selector,
            "node affinity": lambda: _affinity(*self._terms()),
            "tolerations": self._tolerations,
            "priority": self._priority,
            "claims": lambda: _claims(*self._random.sample(claims["bound volume"], 2)),
        }
        specs = {
            "plain": [{}],
            "cpu": [_requesting({"cpu": amount}) for amount in range(1, 13)],
            **{name: [self._asking(name, amount) for amount in (1, 2, 4)] for name in list(_UNITS)[1:]},
            "unknown resource": [_requesting({"example.com/none": amount}) for amount in (0, 1)],
            "zero requests": [_requesting({"cpu": 0, _GPU: 0}), _requesting({"cpu": "1m", _GPU: 0})],
            "odd quantities": [
                {"containers": [_container(f"c{n}", {name: each}) for n, each in enumerate(amounts)]}
                for request in _ODD_REQUESTS
                for name, amounts in request.items()
            ],
            **{name: [make() for _ in range(8)] for name, make in mixed.items()},
            "cordon": [{"tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]}],
            **{
                operator: [_affinity({"matchExpressions": [self._match(operator)]}) for _ in range(3)]
                for operator in ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
            },
            "odd terms": [*self._odd_terms()],
            "host ports": [self._ports() for _ in range(14)],
            "preemption": [self._priority() | self._ports() for _ in range(6)],
            **{field: [_claims(name) for name in names] for field, names in claims.items()},
            "mixed": [self._mix(list(mixed.values())) for _ in range(16)],
        }
        specs["unbound claim"].append({"volumes": [{"name": "v", "ephemeral": _EPHEMERAL}]})
        sidecar = _container("sidecar", {"cpu": 3}, restartPolicy="Always")
        both = [sidecar, _container("init", {"cpu": 4})]
        specs["init containers"] += [{"initContainers": each} for each in (both, both[::-1])]
        specs["tolerations"].append({"tolerations": [{"operator": "Exists"}]})
        specs["host ports"].append(_UNPUBLISHED_PORT)
        if minor >= 34:
            specs["pod-level resources"] = [self._pod_level() for _ in range(6)]
        fields = [(field, spec) for field, each in specs.items() for spec in each]
        self.pending = [_pod(f"p{n}", spec, {FIELD: field}) for n, (field, spec) in enumerate(fields)]

    def _add(self, collection, name, metadata=(), **fields):
        self.objects.append((collection, {"metadata": {"name": name, **dict(metadata)}, **fields}))

    def _some(self, choices, chance):
        return {key: self._pick(values) for key, values in choices.items() if self._random.random() < chance}

    def _classes(self):
        for name, value in _PRIORITIES.items():
            policy = "Never" if name == "fit-polite" else "PreemptLowerPriority"
            yield PRIORITY_CLASSES, {"metadata": {"name": name}, "value": value, "preemptionPolicy": policy}
        overhead = {"podFixed": {"cpu": "2", "memory": "1Gi"}}
        yield RUNTIME_CLASSES, {"metadata": {"name": "fit"}, "handler": "fit", "overhead": overhead}
        for name, mode in (("fit-now", "Immediate"), ("fit-later", "WaitForFirstConsumer")):
            fields = {"provisioner": "example.com/disks", "volumeBindingMode": mode}
            yield STORAGE_CLASSES, {"metadata": {"name": name}, **fields}

    def _add_nodes(self):
        """The first few are empty and odd in size, and the next have one flaw each."""
        for number, name in enumerate(self._names):
            room = {each: unit.format(self._between(0, 6)) for each, unit in _UNITS.items()}
            room |= {"cpu": str(self._between(8, 14)), "memory": f"{self._between(3, 8)}Gi", "pods": "9"}
            spec, pods = {}, [self._bound_pod(self._ports, self._ports), self._bound_pod()]
            if number < len(_ODD_ROOM):
                room, pods = dict(zip(("cpu", "memory"), _ODD_ROOM[number], strict=True), pods="1"), []
            elif number == 4:
                spec = {"unschedulable": True}
            elif number == 5:
                room["pods"], pods = "2", [({}, None), ({"priorityClassName": "fit-middle"}, None)]
            elif number == 6:
                pods = [(_requesting({"cpu": 20, _GPU: 9}), None)]
            elif number == 7:
                pods = [(_requesting({"cpu": 20}), {"phase": phase}) for phase in ("Succeeded", "Failed")]
                pods += [
                    (_UNPUBLISHED_PORT, None),
                    (_requesting({"cpu": 3}) | {"terminationGracePeriodSeconds": 600}, None),
                ]
                self.deleted.append(f"{PODS}/{name}-3")
            elif number < 13:
                keys = self._random.sample("ab", self._pick([1, 1, 2]))
                taint = {"value": self._pick(["", "1"]), "effect": _EFFECTS[number % 3]}
                spec = {"taints": [{"key": key, **taint} for key in keys]}
            elif number < 19 and self._minor >= 34:
                pods[0] = self._resized(("Infeasible", "Deferred", "")[number % 3])
            elif number >= 21:
                port = {"containerPort": 80, "hostPort": 80, "hostIP": ("", "192.0.2.1", "::")[number % 3]}
                pods[0] = {"containers": [_container("main", {}, ports=[port])]}, None
            labels = self._some(_LABELS, 0.8) | (self._some(_ZONES, 0.6) if number % 4 else {})
            labels |= {"cores": _LABELS["cores"][number - 18]} if number >= 18 else {}
            self._add(NODES, name, {"labels": labels}, spec=spec, status={"capacity": room})
            for count, (pod, status) in enumerate(pods):
                body = _pod(f"{name}-{count}", pod | {"nodeName": name})
                self.objects.append((PODS, body | {"status": status} if status else body))

    def _bound_pod(self, *more):
        """Only one of a node's pods may have host ports, since a kubelet admits no two that clash."""
        makers = [self._init_containers, self._overhead, *more]
        makers += [partial(self._asking, self._pick(list(_UNITS)), 1), self._pod_level]
        return {"priorityClassName": self._pick(["", *_PRIORITIES])} | self._pick(makers)(), None

    def _resized(self, reason):
        def status(name):
            held, allocated = ({"cpu": str(self._between(1, 4))} for _ in range(2))
            fields = {"resources": {"requests": held}} if self._random.random() < 0.8 else {}
            return {"name": name, "allocatedResources": allocated, **fields}

        sidecar = _container("sidecar", {"cpu": self._between(1, 3)}, restartPolicy="Always")
        spec = _requesting({"cpu": self._between(1, 5) + 5 * (reason == "Infeasible")})
        spec["initContainers"] = [sidecar, _container("init", {"cpu": 1})]
        finished = {"name": "init", "resources": {"requests": {"cpu": "9"}}}
        return spec, {
            "containerStatuses": [status("main")],
            "initContainerStatuses": [status("sidecar"), finished],
            "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}]
            if reason
            else [],
        }

    def _add_volumes(self):
        """Returns the claims' names, by field."""

        def claim(name, *, storage_class="", volume="", annotations=(), status=None):
            spec = {**_CLAIM, "storageClassName": storage_class, "volumeName": volume}
            fields = {"status": status} if status else {}
            self._add(CLAIMS, name, {"annotations": dict(annotations)}, spec=spec, **fields)
            return name

        def bound(name, *terms, labels=(), **fields):
            spec = {
                "capacity": {"storage": "1Gi"},
                "accessModes": ["ReadWriteMany"],
                "hostPath": {"path": "/v"},
            }
            spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}} if terms else {}
            self._add(VOLUMES, f"fit-{name}", {"labels": dict(labels)}, spec=spec)
            return claim(name, volume=f"fit-{name}", annotations=_BOUND, **fields)

        def zones():
            key, other = self._random.sample(list(_ZONES), 2)
            return {key: "__".join(self._random.sample(_ZONES[key], 2)), other: self._pick(_ZONES[other])}

        later = partial(claim, storage_class="fit-later")
        return {
            "bound volume": [
                bound("anywhere"),
                bound("named", {"matchFields": [self._name_match("In")]}),
                *(bound(f"tied-{number}", *self._terms()) for number in range(4)),
            ],
            "zoned volume": [
                *(bound(f"zone-{n}", labels={key: self._pick(_ZONES[key])}) for n, key in enumerate(_ZONES)),
                bound("zones", labels=zones()),
                bound("zones-tied", *self._terms(), labels=zones()),
                bound("zone-odd", labels={_ZONE: "a____b", _REGION: ""}),
            ],
            "unbound claim": [
                "missing",
                claim("no-volume", volume="fit-missing", annotations=_BOUND),
                bound("lost", status={"phase": "Lost"}),
                bound("deleted"),
                claim("no-class"),
                claim("unknown-class", storage_class="fit-missing"),
                claim("immediate", storage_class="fit-now"),
                later("waiting"),
                later("half-bound", volume="fit-anywhere"),
                later("selected", annotations={"volume.kubernetes.io/selected-node": self._names[-1]}),
                later("overruled", annotations={"volume.beta.kubernetes.io/storage-class": "fit-now"}),
            ],
        }

    def _asking(self, resource, amount):
        return _requesting({"memory": "1", resource: _UNITS[resource].format(amount)})

    def _init_containers(self):
        def container(name, **fields):
            requests = {"cpu": self._between(0, 3), "memory": f"{self._between(0, 2)}Gi"}
            return _container(name, self._some({k: [v] for k, v in requests.items()}, 0.8), **fields)

        kinds = [self._pick([{}, {"restartPolicy": "Always"}]) for _ in range(self._between(1, 3))]
        return {
            "initContainers": [container(f"init-{number}", **kind) for number, kind in enumerate(kinds)],
            "containers": [container(f"main-{number}") for number in range(self._between(1, 2))],
        }

    def _overhead(self):
        return {"runtimeClassName": "fit", **_requesting({"cpu": self._between(0, 4)})}

    def _pod_level(self):
        """Kubernetes 1.30 drops the field."""
        whole = self._pick([{"cpu": str(self._between(2, 6))}, {"memory": f"{self._between(2, 4)}Gi"}])
        spec = _requesting({"cpu": 1, "memory": "1Gi", _DISK: f"{self._between(0, 1)}G"})
        return spec | {"resources": {"requests": whole}, **self._pick([{}, {"runtimeClassName": "fit"}])}

    def _priority(self):
        requests = _requesting({"cpu": self._pick([0, 6, 8, 10])})
        return {"priorityClassName": self._pick(list(_PRIORITIES)), **requests}

    def _node_selector(self):
        return {"nodeSelector": self._some(_LABELS, 0.5) or {"disk": self._pick(_LABELS["disk"])}}

    def _match(self, operator):
        if operator in ("Gt", "Lt"):
            return {"key": "cores", "operator": operator, "values": [self._pick(["3", "4", "04"])]}
        key = self._pick(list(_LABELS))
        values = self._random.sample(_LABELS[key], self._between(1, 2)) if operator.endswith("In") else []
        return {"key": key, "operator": operator, "values": values}

    def _name_match(self, operator):
        return {"key": "metadata.name", "operator": operator, "values": [self._pick(self._names[13:])]}

    def _terms(self):
        def term():
            operators = self._random.sample(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"], 2)
            fields = {"matchFields": [self._name_match("NotIn")]} if self._random.random() < 0.3 else {}
            return {
                "matchExpressions": [self._match(each) for each in operators[: self._between(1, 2)]],
                **fields,
            }

        return [term() for _ in range(self._between(1, 3))]

    def _odd_terms(self):
        def term(key, operator, *values):
            return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}

        named = {"matchFields": [self._name_match("In")]}
        yield from (_affinity({}), _affinity({}, named), _affinity(named | term("disk", "Exists")))
        yield _affinity({"matchFields": [self._name_match("NotIn")]})
        yield _affinity(term("cores", "Gt", "many"), term("cores", "Lt", "9" * 20), named)
        yield from (_affinity(term("nobody", each, "1")) for each in ("NotIn", "Lt"))
        yield _affinity(term("disk", "Exists")) | {"nodeSelector": {"cores": "4"}}
        if self._minor <= 30:  # Later releases refuse such values in a new pod.
            yield _affinity(term("cores", "Gt", "-1"), term("disk", "NotIn", "no label"), named)

    def _tolerations(self):
        def toleration():
            how = self._pick([{"operator": "Exists"}, {"value": "1"}, {"operator": "Equal"}])
            key = self._pick(["a", "b", ""] if how.get("operator") == "Exists" else "ab")
            return {"key": key, "effect": self._pick(["", "", *_EFFECTS]), **how}

        return {"tolerations": [toleration() for _ in range(self._between(1, 3))]}

    def _ports(self):
        port = {"containerPort": 80, "hostPort": self._pick([80, 80, 80, 81, 0])}
        port["protocol"] = self._pick(["TCP", "TCP", "UDP"])
        port["hostIP"] = self._pick(["", "0.0.0.0", "192.0.2.1", "192.0.2.2", "::"])
        place = self._pick(["main", "main", "main", "host network", "init", "sidecar"])
        if place == "host network":
            return {
                "hostNetwork": True,
                "containers": [_container("main", {}, ports=[{"containerPort": 80}])],
            }
        if place == "main" or (place == "sidecar" and self._minor < 34):
            return {"containers": [_container("main", {}, ports=[port])]}
        kind = {"restartPolicy": "Always"} if place == "sidecar" else {}
        return {"initContainers": [_container("init", {}, ports=[port], **kind)]}

    def _mix(self, makers):
        return {key: value for make in self._random.sample(makers, 3) for key, value in make().items()}


def _container(name, requests, **fields):
    requests = {resource: str(amount) for resource, amount in requests.items()}
    limits = {
        resource: amount for resource, amount in requests.items() if "/" in resource or "pages" in resource
    }
    return {"name": name, "image": "pause", "resources": {"requests": requests, "limits": limits}, **fields}


def _requesting(requests):
    return {"containers": [_container("main", requests)]}


def _affinity(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"affinity": {"nodeAffinity": required}}


def _claims(*names):
    return {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]}


def _pod(name, spec, annotations=None):
    spec = {"schedulerName": SCHEDULER, "terminationGracePeriodSeconds": 0, **_requesting({}), **spec}
    return {"metadata": {"name": name, "annotations": annotations}, "spec": spec}
