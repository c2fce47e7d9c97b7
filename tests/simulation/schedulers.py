"""The schedulers' side of a handoff in a `World`: their answers, and their pods."""

import asyncio
import itertools
import json
from contextvars import Context

from shuffler.api import keys
from shuffler.kube import pods, resources
from tests.simulation.api import merge

PODS = pods.POD_DETAILS.path()
SPECS = {
    "Immediate": {},
    "Labelled": {"labelNodes": True, "handoff": "Immediate"},
    "Drain": {"labelNodes": True},
    "Acknowledge": {"handoff": "Acknowledge"},
    "LabelledAcknowledge": {"labelNodes": True, "handoff": "Acknowledge"},
}
UNSCHEDULABLE = {
    "status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
}
_NODES = resources.NODES.path()


def annotations_of(body):
    return body["metadata"].get("annotations", {}) if body else {}


def label_of(body):
    return body["metadata"].get("labels", {}).get(keys.LABEL)


def group_of(body):
    return body["metadata"].get("labels", {}).get(keys.GROUP)


def handoff_of(body):
    """Empty unless the node's present owner is handing it off."""
    annotations = annotations_of(body)
    try:
        handoff = json.loads(annotations[keys.HANDOFF])
        return handoff if handoff["from"] == annotations[keys.OWNER] else {}
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}


def mode_of(spec):
    return spec.get("handoff", "Drain" if spec.get("labelNodes") else "Immediate")


class Schedulers:
    """Each live one agrees to whatever it is asked within a moment, unless it is told otherwise."""

    def __init__(self, api, acknowledges):
        self.refusing = set()
        self.mute = set()
        self.delays = {}
        self.is_binding = lambda scheduler, node: False  # A node is not released while this holds.
        self._api, self._acknowledges = api, acknowledges
        self._numbers = itertools.count()
        self._outside = Context()  # A scheduler goes on when the controller that asked it is frozen.
        api.observers.append(self._notice)

    def cooperate(self):
        self.refusing.clear()
        self.mute.clear()
        self.delays.clear()

    def add_pod(self, scheduler, fields=None, *, bound_after=None):
        name = f"pod-{next(self._numbers)}"
        body = {"metadata": {"name": name}, "spec": {"schedulerName": scheduler}}
        self._api.create(PODS, merge(body, fields or {}))
        if bound_after is not None:
            self._later(bound_after, self._api.patch, PODS, name, {"spec": {"nodeName": "somewhere"}})

    def bind_all(self):
        for name in list(self._api.objects[PODS]):
            self._api.patch(PODS, name, {"spec": {"nodeName": "somewhere"}})

    def _notice(self, change):
        if change.collection != _NODES or not (handoff := handoff_of(change.after)):
            return
        if handoff != handoff_of(change.before):
            asked = handoff["to" if handoff["phase"] == "Offered" else "from"]
            self._later(self.delays.get(asked, 0.2), self._answer, change.name, handoff, asked)

    def _answer(self, node, handoff, asked):
        current = handoff_of(self._api.objects[_NODES].get(node)) == handoff
        if current and asked not in self.mute and self._acknowledges(asked):
            if handoff["phase"] == "Releasing" and self.is_binding(asked, node):
                self._later(0.2, self._answer, node, handoff, asked)
                return
            offer = keys.REFUSED if asked in self.refusing else keys.RESERVED
            answer = offer if handoff["phase"] == "Offered" else keys.RELEASED
            self._api.patch(_NODES, node, {"metadata": {"annotations": {answer: handoff["id"]}}})

    def _later(self, delay, *call):
        asyncio.get_running_loop().call_later(delay, *call, context=self._outside)
