"""A proxy on loopback that misbehaves on demand, in ways that the real API server behind it will not.

    rule = proxy.on(answer(429, retry_after=1), verb="patch", resource="nodes", times=1)
    controller(kubeconfig=proxy.kubeconfig)
    eventually(lambda: rule.calls)

An action is any function of a `Call`. It runs in that connection's thread, so it may block.
"""

import contextlib
import http.client
import json
import re
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode

_PATH = re.compile(r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/[^/]+)?/([^/]+)(?:/([^/]+))?")
_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}


def hang(call):
    """Holds the request until its rule is removed. Then it goes on, even if its sender has given up."""
    call.rule.removed.wait()
    call.forward()


def drop(call):
    """Closes the connection. The API server never sees the request."""
    raise ConnectionAbortedError


def lose_reply(call):
    """The API server carries out the request, and the connection closes in place of the reply."""
    call.fetch().read()
    raise ConnectionAbortedError


def answer(status, message="refused by the proxy", *, retry_after=None):
    """Answers with a Status object. The API server never sees the request."""
    body = json.dumps({"kind": "Status", "status": "Failure", "code": status, "message": message}).encode()
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return lambda call: call.reply(status, body, headers)


def rewrite_events(change):
    """Passes each line of a watch through `change`, which returns the chunks to send in its place."""
    return lambda call: call.forward(change)


class Call:
    """One request. An action may change `params`, `headers` and `body` before it forwards them."""

    def __init__(self, connection):
        self._connection = connection
        self.time = time.monotonic()
        self.method = connection.command
        self.path, _, query = connection.path.partition("?")
        self.params = dict(parse_qsl(query))
        self.headers = {key: value for key, value in connection.headers.items() if key != "Host"}
        self.body = connection.rfile.read(int(self.headers.pop("Content-Length", 0)))
        parts = _PATH.match(self.path)
        self.resource, self.name = map(unquote, parts.groups("")) if parts else ("", "")
        reading = "watch" if "watch" in self.params else "get" if self.name else "list"
        self.verb = _VERBS.get(self.method, reading)
        self.rule = None
        self.status = None  # The API server's, or that of the answer given in its place.
        self.events = []  # What the API server has sent on a watch.

    def matches(self, when=None, **fields):
        return all(getattr(self, key) == value for key, value in fields.items()) and (not when or when(self))

    def fetch(self):
        """The API server's response, unread."""
        response = self._connection.ask(self)
        self.status = response.status
        return response

    def forward(self, change=lambda line: [line]):
        response = self.fetch()
        headers = {key: response.headers[key] for key in ("Content-Type", "Retry-After")}
        if self.verb != "watch" or response.status != 200:
            self.reply(response.status, response.read(), headers)
            return
        self._begin(200, {**headers, "Transfer-Encoding": "chunked"})
        for line in response:
            self.events.append(json.loads(line))
            for chunk in change(line):
                self._connection.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self._connection.write(b"0\r\n\r\n")

    def reply(self, status, body, headers=None):
        self.status = status
        self._begin(status, {**(headers or {}), "Content-Length": len(body)})
        self._connection.write(body)

    def _begin(self, status, headers):
        lines = "".join(f"{key}: {value}\r\n" for key, value in headers.items() if value is not None)
        self._connection.write(f"HTTP/1.1 {status} {http.HTTPStatus(status).phrase}\r\n{lines}\r\n".encode())


class Rule:
    def __init__(self, action, times, match):
        self.action = action
        self.calls = []
        self.removed = threading.Event()
        self._times = times
        self._match = match

    def remove(self):
        self.removed.set()

    def applies(self, call):
        return not self.removed.is_set() and len(self.calls) != self._times and call.matches(**self._match)


class Proxy:
    """A context manager. It speaks plain HTTP, over which clients send no credentials, so it adds `token`."""

    def __init__(self, control_plane, kubeconfig):
        self.control_plane = control_plane
        self.token = control_plane.token
        self.tls = ssl.create_default_context(cafile=control_plane.ca_file)
        self.connections = set()
        self.closed = threading.Event()
        self._rules = []
        self._calls = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Connection)
        self._server.proxy = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.kubeconfig = control_plane.write_kubeconfig(kubeconfig, server=self.url)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], name="proxy", daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self.closed.set()
        self.disconnect()
        for rule in self._rules:
            rule.remove()

    def on(self, action, *, times=None, **match):
        """Gives later requests to `action`. The oldest rule that applies wins.

        `match` names attributes of a Call (verb, resource, name), and `when`, a function of the Call.
        """
        self._rules.append(rule := Rule(action, times, match))
        return rule

    def calls(self, **match):
        """The requests so far, in order of arrival."""
        return [call for call in list(self._calls) if call.matches(**match)]

    def disconnect(self):
        """Closes every connection that is open now, watches included."""
        for connection in list(self.connections):
            connection.cut()

    def black_hole(self):
        """Every connection that is open now stays open and carries nothing more. New ones work."""
        for connection in list(self.connections):
            connection.dead = True

    def route(self, call):
        with self._lock:
            self._calls.append(call)
            call.rule = next((rule for rule in self._rules if rule.applies(call)), None)
            if call.rule:
                call.rule.calls.append(call)
        return call.rule.action if call.rule else Call.forward


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    dead = False

    def handle(self):
        self._proxy = proxy = self.server.proxy
        port = proxy.control_plane.port
        self._upstream = http.client.HTTPSConnection("127.0.0.1", port, context=proxy.tls)
        self._was_cut = threading.Event()
        proxy.connections.add(self)
        with contextlib.closing(self._upstream), contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()
        if self.dead:
            self._was_cut.wait()
        proxy.connections.discard(self)

    def do_GET(self):
        call = Call(self)
        self._proxy.route(call)(call)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def ask(self, call):
        self._require_alive()
        headers = {**call.headers, "Authorization": f"Bearer {self._proxy.token}"}
        headers["Accept-Encoding"] = "identity"
        self._upstream.request(call.method, f"{call.path}?{urlencode(call.params)}", call.body, headers)
        return self._upstream.getresponse()

    def write(self, data):
        self._require_alive()
        self.wfile.write(data)

    def cut(self):
        self._was_cut.set()
        for end in filter(None, (self.connection, self._upstream.sock)):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(end, socket.SHUT_RDWR)  # Below TLS, which another thread is reading.

    def _require_alive(self):
        if self.dead or self._proxy.closed.is_set():
            raise ConnectionAbortedError
