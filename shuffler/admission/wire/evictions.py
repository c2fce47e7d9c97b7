"""The request by which kube-scheduler marks a victim. It deletes the victim only if that succeeds."""

import msgspec
from msgspec import Struct

from shuffler.admission.reviews import AdmissionRequest, read_part
from shuffler.admission.values import Pod
from shuffler.api.selector import LONGEST_NAME
from shuffler.kube import pods


class Eviction(Struct, frozen=True, gc=False):
    scheduler: str  # The preemptor's. The request does not name the preemptor.
    victim: str  # A UID.
    priority: int
    node: str  # Empty if the scheduler has only assumed the victim on one.

    def may_be_for(self, pod: Pod) -> bool:
        return bool(
            pod.needs and pod.needs.scheduler == self.scheduler and pod.needs.priority > self.priority
        )

    def may_be_on(self, node: str) -> bool:
        return self.node in ("", node)


class _Spec(pods.Spec):
    priority: int = 0


class _Victim(pods.Body):
    spec: _Spec = msgspec.field(default_factory=_Spec)


_victims = msgspec.json.Decoder(_Victim)


def read_eviction(request: AdmissionRequest) -> Eviction:
    victim = read_part(_victims, request.object)
    scheduler = victim.status.condition("DisruptionTarget", "True").message.partition(": ")[0]
    return Eviction(
        scheduler, victim.metadata.uid[:LONGEST_NAME], victim.spec.priority, victim.spec.node_name
    )
