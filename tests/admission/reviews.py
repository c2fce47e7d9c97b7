"""Calls a router directly, as the API server would."""

import json
import ssl
from contextlib import ExitStack
from http.client import HTTPSConnection

from yarl import URL


def review(body, **request):
    request = {"uid": "7", "operation": "CREATE", "namespace": "default", "object": body, **request}
    return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})


def connect(router, port=None):
    tls = ssl.create_default_context(cafile=router.ca_file)
    return HTTPSConnection("127.0.0.1", port or URL(router.url).port, context=tls, timeout=30)


def post(router, body, port=None, path="/route", **headers):
    with ExitStack() as stack:
        stack.callback((connection := connect(router, port)).close)
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()
