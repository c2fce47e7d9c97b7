"""Objects in the API's JSON, read by the real decoders."""

import json

import msgspec


def decode(resource, name, metadata=(), **fields):
    body = {"metadata": {"name": name, "namespace": "ns", "uid": name, **dict(metadata)}, **fields}
    return resource.convert(msgspec.json.decode(json.dumps(body), type=resource.body))
