"""An API server in memory, for any resource. `test_contract.py` holds it to the real one's behaviour.

Stored objects are never changed in place, so the history can share them.
"""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from msgspec import json

from shuffler.kube.resources import CNRS, LEASES, NM_NODES, NODE_PARTITIONS, NODES, SCHEDULERS
from shuffler.kube.transport import Response
from shuffler.units import format_time

_WITH_STATUS = {resource.path() for resource in (NODES, SCHEDULERS, NODE_PARTITIONS)}
_DISCOVERED = NM_NODES, CNRS, SCHEDULERS, NODE_PARTITIONS, LEASES


class Change(NamedTuple):
    """`before` is None for a creation and `after` for a deletion. `author` is what the writer passed in."""

    version: int
    time: object
    author: object
    collection: str
    name: str
    before: dict | None
    after: dict | None


class Refusal(Exception):
    def __init__(self, code, message, **details):
        self.code = code
        self.status = {"kind": "Status", "code": code, "message": message, "details": details}


def merge(target, patch):
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge(merged.get(key), value)
    return merged


@lru_cache(maxsize=4096)
def route(path):
    """The collection, name and subresource of a path."""
    parts = path.split("/")
    end = 4 if parts[1] == "api" else 5
    end += 2 * (parts[end - 1] == "namespaces")
    name, subresource = [*parts[end:], "", ""][:2]
    return "/".join(parts[:end]), unquote(name), subresource


@lru_cache(maxsize=4096)
def cluster_wide(collection):
    """The collection that holds this one's objects, and those of every other namespace."""
    return re.sub("/namespaces/[^/]+/", "/", collection)


def _terms(params):
    return re.findall(r"(\w+)\.(\w+)(!?)=([^,]*)", params.get("fieldSelector", ""))


def _selects(terms, body):
    if body is None or not terms:
        return body is not None
    return all(
        (body.get(part, {}).get(field, "") == value) != bool(negated) for part, field, negated, value in terms
    )


def _at_version(body, version):
    return {**body, "metadata": {**body["metadata"], "resourceVersion": str(version)}}


class MemoryApi:
    def __init__(self, clock):
        self._clock = clock
        self._compacted = 0
        self._pages = []  # The rest of each paged list, by `continue` token.
        self.objects = defaultdict(dict)  # By collection and name.
        self.version = 1
        self.history = []
        self.watches = {}
        self.observers = []  # Each is called with every change.
        self.requests = defaultdict(list)  # By collection, all but watches.
        self.absent = set()  # Collections whose CRD is not installed.
        self.forbidden = set()  # Cluster-wide collections that no controller may read or write.
        self.longest_page = 500  # A server may return fewer items than the limit.
        self.admission = None  # Takes an object before and after a request; returns what to store, or raises.

    def create(self, collection, body, author=None):
        name = body["metadata"]["name"]
        if name in self.objects[collection]:
            raise Refusal(409, f"{name} already exists")
        metadata = {"uid": f"uid-{self.version}", "creationTimestamp": format_time(self._clock())}
        if "/namespaces/" in collection:
            metadata["namespace"] = collection.split("/")[-2]
        if collection in _WITH_STATUS and collection != NODES.path():
            body = merge(body, {"status": None})
        return self._commit(collection, name, None, merge(body, {"metadata": metadata}), author)

    def get(self, collection, name):
        if name not in self.objects[collection]:
            raise Refusal(404, f"{name} not found", name=name)
        return self.objects[collection][name]

    def patch(self, collection, name, patch, subresource="", author=None, *, dry_run=False):
        before = self.get(collection, name)
        version = before["metadata"]["resourceVersion"]
        if patch.get("metadata", {}).get("resourceVersion", version) != version:
            raise Refusal(409, "the object has been modified")
        if collection in _WITH_STATUS:
            patch = {key: value for key, value in patch.items() if (key == "status") == bool(subresource)}
        after = merge(before, patch)
        if author and self.admission:
            after = self.admission(before, after)
        return after if dry_run or after == before else self._commit(collection, name, before, after, author)

    def delete(self, collection, name, author=None):
        return self._commit(collection, name, self.get(collection, name), None, author)

    def compact(self):
        """Forget the past, as far as watches and `continue` tokens are concerned."""
        self._compacted = self.version

    def uninstall(self, collection):
        for name in list(self.objects[collection]):
            self.delete(collection, name)
        self.absent.add(collection)
        for watch in [watch for watch in self.watches if watch.collection == collection]:
            watch.end()

    def answer(self, request, author=None):
        """The response, and the objects that it shows."""
        if request.path == "/version":
            return Response(404, b"404 page not found\n"), []
        if request.path.count("/") <= 3 and request.path.startswith("/apis"):
            return Response(200, json.encode(self._discovery(request.path))), []
        collection, name, subresource = route(request.path)
        self.requests[collection].append(request)
        if collection in self.absent:
            return Response(404, b"404 page not found\n"), []
        try:
            self._authorize(collection)
            if request.method == "POST":
                body = self.create(collection, json.decode(request.body), author)
            elif request.method == "PATCH":
                patch, dry_run = json.decode(request.body), "dryRun" in request.params
                body = self.patch(collection, name, patch, subresource, author, dry_run=dry_run)
            elif request.method == "DELETE":
                body = self.delete(collection, name, author)
            else:
                body = self.get(collection, name) if name else self._list(collection, request.params)
        except Refusal as refusal:
            return Response(refusal.code, json.encode(refusal.status)), []
        return Response(201 if request.method == "POST" else 200, json.encode(body)), body.get(
            "items", [body]
        )

    def watch(self, request, deliver):
        """`deliver` gets each event, and then None. Returns a `Response` if there is to be no watch."""
        collection, since = route(request.path)[0], int(request.params["resourceVersion"])
        if collection in self.absent:
            return Response(404, b"404 page not found\n")
        try:
            self._authorize(collection)
        except Refusal as refusal:
            return Response(refusal.code, json.encode(refusal.status))
        watch = Watch(self, collection, request.params, since, deliver)
        self.watches[watch] = None
        if since < self._compacted:
            deliver({"type": "ERROR", "object": Refusal(410, "too old resource version").status})
            watch.end()
        else:
            for change in self.history[since - 1 :]:
                watch.offer(change)
        return watch

    def _authorize(self, collection):
        if cluster_wide(collection) in self.forbidden:
            raise Refusal(403, f"{collection.rpartition('/')[2]} is forbidden")

    def _discovery(self, path):
        served = [each for each in _DISCOVERED if each.path() not in self.absent]
        if path == "/apis":
            return {"groups": [{"versions": [{"groupVersion": each.api_version}]} for each in served]}
        return {"resources": [{"name": each.plural} for each in served if each.path().startswith(path)]}

    def _list(self, collection, params):
        if token := params.get("continue"):
            version, items = self._pages[int(token)]
            if version < self._compacted:
                raise Refusal(410, "the continue parameter is too old")
        else:
            version, items, terms = self.version, [], _terms(params)
            for each in sorted(each for each in self.objects if collection in (each, cluster_wide(each))):
                stored = self.objects[each]
                items += [stored[name] for name in sorted(stored) if _selects(terms, stored[name])]
        limit = min(int(params.get("limit", len(items))), self.longest_page)
        metadata = {"resourceVersion": str(version)}
        if items[limit:]:
            metadata["continue"] = str(len(self._pages))
            self._pages.append((version, items[limit:]))
        return {"metadata": metadata, "items": items[:limit]}

    def _commit(self, collection, name, before, after, author):
        self.version += 1
        if after is None:
            del self.objects[collection][name]
        else:
            after = self.objects[collection][name] = _at_version(after, self.version)
        change = Change(self.version, self._clock(), author, collection, name, before, after)
        self.history.append(change)
        watched_as = collection, cluster_wide(collection)
        for watch in self.watches:
            if watch.collection in watched_as:
                watch.offer(change)
        for observer in self.observers:
            observer(change)
        return after or before


class Watch:
    def __init__(self, api, collection, params, since, deliver):
        self.collection = collection
        self._api, self._terms, self._since, self._deliver = api, _terms(params), since, deliver

    def offer(self, change):
        """An object that the selector ceases to select is shown as deleted, and as it last was."""
        if self.collection not in (change.collection, cluster_wide(change.collection)):
            return
        was_selected = _selects(self._terms, change.before)
        if _selects(self._terms, change.after):
            self._send("MODIFIED" if was_selected else "ADDED", change.after, change.version)
        elif was_selected:
            self._send("DELETED", _at_version(change.before, change.version), change.version)

    def time_out(self):
        self._send("BOOKMARK", _at_version({"metadata": {}}, self._api.version), self._api.version)
        self.end()

    def end(self):
        if self in self._api.watches:
            del self._api.watches[self]
            self._deliver(None)

    def _send(self, kind, body, version):
        if version > self._since and self in self._api.watches:
            self._deliver({"type": kind, "object": body})
