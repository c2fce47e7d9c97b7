"""The objects that run a stock kube-scheduler inside one partition.

Nothing in kube-scheduler is changed: a node affinity on the partition's label is added to every pod that it
schedules, and its leader-election Lease serves as the heartbeat.
"""

import hashlib
import re
from dataclasses import dataclass

import yaml

from shuffler.api import keys
from shuffler.api.selector import is_label_value, is_namespace_name, is_object_name
from shuffler.errors import InputError

DEFAULT_NAMESPACE = "kube-system"
REPOSITORY = "registry.k8s.io/kube-scheduler"
DEFAULT_IMAGE = f"{REPOSITORY}:v1.34.3"

FLAGS = (
    # A node that gains our label does not wake the pods marked unschedulable. Only this flush does, and by
    # default it leaves them for five minutes.
    "--pod-max-in-unschedulable-pods-duration=10s",
    # The lookup serves client certificates on its metrics port, and needs a role in kube-system.
    "--authentication-skip-lookup=true",
)

_RBAC = "rbac.authorization.k8s.io"
_CONFIG_DIRECTORY = "/etc/kube-scheduler"
_CONFIG_FILE = "config.yaml"

Manifest = dict[str, object]


@dataclass(frozen=True)
class SchedulerConfig:
    """`name` is that of the partition, and what its pods put in `spec.schedulerName`."""

    name: str
    namespace: str = DEFAULT_NAMESPACE
    image: str = DEFAULT_IMAGE
    confined: bool = True
    """False leaves out the affinity and the Scheduler, to show what happens without partitions."""

    def __post_init__(self) -> None:
        if self.name == "default-scheduler":
            raise InputError(
                "default-scheduler cannot be confined: DaemonSet pods use it and must reach every node; "
                "choose another name, and put it in your pods' spec.schedulerName"
            )
        if not (is_object_name(self.name) and is_label_value(self.name)):
            raise InputError(
                f"{self.name!r} cannot be both an object's name and a label value: use at most 63 lower-case "
                "letters, digits, '-' and '.', with a letter or digit at each end and around each '.'"
            )
        if not is_namespace_name(self.namespace):
            raise InputError(
                f"{self.namespace!r} is not a namespace's name: use at most 63 lower-case letters, digits "
                "and '-', with a letter or digit at each end"
            )
        if not re.fullmatch(r"[\w\[][\w.:/@\[\]-]*", self.image, re.ASCII):
            raise InputError(f"{self.image!r} is not an image reference like {DEFAULT_IMAGE}")

    @property
    def object_name(self) -> str:
        """Of the Lease, the Deployment and the rest. No `name` makes it the default scheduler's Lease."""
        return f"kube-scheduler-{self.name}"

    def configuration(self) -> Manifest:
        """The file that kube-scheduler's `--config` names."""
        profile: Manifest = {"schedulerName": self.name}
        if self.confined:
            ours = {"matchExpressions": [{"key": keys.LABEL, "operator": "In", "values": [self.name]}]}
            affinity = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [ours]}}
            profile["pluginConfig"] = [{"name": "NodeAffinity", "args": {"addedAffinity": affinity}}]
        return {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {
                "leaderElect": True,
                "resourceNamespace": self.namespace,
                "resourceName": self.object_name,
            },
            "profiles": [profile],
        }

    def objects(self) -> list[Manifest]:
        """In the order in which to apply them."""
        config = to_yaml(self.configuration())
        return [
            self._object("v1", "ServiceAccount"),
            *self._permissions(),
            self._object("v1", "ConfigMap", data={_CONFIG_FILE: config}),
            self._deployment(config),
            *([self._scheduler()] if self.confined else []),
        ]

    def _labels(self) -> dict[str, str]:
        return {"app.kubernetes.io/name": "partition-scheduler", "app.kubernetes.io/instance": self.name}

    def _object(
        self, api_version: str, kind: str, *, cluster_name: str | None = None, **fields: object
    ) -> Manifest:
        """Namespaced, unless it is given a `cluster_name`."""
        namespaced = {"name": self.object_name, "namespace": self.namespace}
        metadata = {**({"name": cluster_name} if cluster_name else namespaced), "labels": self._labels()}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}

    def _permissions(self) -> list[Manifest]:
        """The cluster's own roles for a scheduler, which follow its version, and one Lease."""

        def binding(kind: str, role: str, cluster_name: str | None = None) -> Manifest:
            return self._object(
                f"{_RBAC}/v1",
                f"{kind}Binding",
                cluster_name=cluster_name,
                roleRef={"apiGroup": _RBAC, "kind": kind, "name": role},
                subjects=[{"kind": "ServiceAccount", "name": self.object_name, "namespace": self.namespace}],
            )

        # system:kube-scheduler already allows creating a Lease.
        own_lease = {
            "apiGroups": ["coordination.k8s.io"],
            "resources": ["leases"],
            "resourceNames": [self.object_name],
            "verbs": ["get", "update"],
        }
        return [
            binding("ClusterRole", "system:kube-scheduler", self.object_name),
            binding("ClusterRole", "system:volume-scheduler", f"{self.object_name}:volumes"),
            self._object(f"{_RBAC}/v1", "Role", rules=[own_lease]),
            binding("Role", self.object_name),
        ]

    def _deployment(self, config: str) -> Manifest:
        https = {"port": "https", "scheme": "HTTPS"}
        # /healthz passes while the caches are empty, as they stay if the server is too old for this image.
        # But 1.30 has no /readyz. Builds of scheduler-plugins call that version v0.30.
        ready = "/healthz" if re.search(r":v?[01]\.30\b", self.image) else "/readyz"
        container = {
            "name": "kube-scheduler",
            "image": self.image,
            "command": ["kube-scheduler", f"--config={_CONFIG_DIRECTORY}/{_CONFIG_FILE}", *FLAGS],
            "ports": [{"name": "https", "containerPort": 10259}],
            "livenessProbe": {
                "httpGet": {"path": "/healthz", **https},
                "initialDelaySeconds": 15,
                "timeoutSeconds": 15,
            },
            "readinessProbe": {"httpGet": {"path": ready, **https}},
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": [{"name": "config", "mountPath": _CONFIG_DIRECTORY, "readOnly": True}],
        }
        apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": self._labels()}}
        pod: Manifest = {
            "serviceAccountName": self.object_name,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "topologySpreadConstraints": [{**apart, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}],
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": 65532,
                "runAsGroup": 65532,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
            "volumes": [{"name": "config", "configMap": {"name": self.object_name}}],
        }
        if self.namespace == "kube-system":  # Elsewhere a cluster may demand a quota for this class.
            pod["priorityClassName"] = "system-cluster-critical"
        # kube-scheduler reads its file once, so a new one has to start new pods.
        annotations = {"checksum/config": hashlib.sha256(config.encode()).hexdigest()}
        spec = {
            "replicas": 2,
            "selector": {"matchLabels": self._labels()},
            "template": {"metadata": {"labels": self._labels(), "annotations": annotations}, "spec": pod},
        }
        return self._object("apps/v1", "Deployment", spec=spec)

    def _scheduler(self) -> Manifest:
        # With no weight or selector here, applying this again keeps those that an operator has patched in.
        spec = {"lease": {"namespace": self.namespace, "name": self.object_name}, "labelNodes": True}
        return self._object(
            "scheduling.godel.kubewharf.io/v1alpha1", "Scheduler", cluster_name=self.name, spec=spec
        )


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # Kubernetes reads y, n, 1e3 and 0o7 as booleans and numbers, and PyYAML would leave them bare.
    ambiguous = re.fullmatch(r"[yYnN]|\d.*", text)
    style = "|" if "\n" in text else '"' if ambiguous else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def to_yaml(*documents: Manifest) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False)
