"""The router's certificate: from files, and the one that it makes, renews and has the API server trust."""

import asyncio
import base64
import hashlib
import json
import ssl
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from aiohttp import web
from cryptography import x509

from shuffler.admission.certificate.authority import LIFETIME, Authority
from shuffler.admission.certificate.files import CertificateFiles
from shuffler.admission.certificate.rotation import MOST_TRUSTED, Periods, Rotation
from shuffler.admission.certificate.secret import CertificateSecret
from shuffler.admission.certificate.serving import Certificate
from shuffler.admission.certificate.trust import AUTHORITY, SECRET
from shuffler.errors import InputError, ShufflerError
from shuffler.kube.client import Client
from shuffler.kube.http import connect
from shuffler.runtime.server import serving
from shuffler.sandbox.process import free_port
from shuffler.sandbox.router import BINDER, ROUTER
from shuffler.settings import Settings
from shuffler.units import Address
from tests.admission.certificates import write_certificate
from tests.support.proxy import Proxy, answer, hang
from tests.support.waiting import eventually, eventually_equal

SECRETS = "/api/v1/namespaces/default/secrets"
STORED = f"{SECRETS}/{SECRET}"
VALIDATING = f"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{BINDER}"
MUTATING = f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{ROUTER}"
SHORT = Periods(settle=0.4, resync=600, overlap=1.5)  # With no resync, only a watch can bring news.


class Replica:
    """Serves a webhook that admits everything, with a new handshake for each call."""

    def __init__(self):
        self.port, self.ahead, self.served = free_port(), timedelta(), []
        self.client_config = {"url": f"https://127.0.0.1:{self.port}/"}
        self.certificate = Certificate(lambda: datetime.now(UTC) + self.ahead)
        self.certificate.on_change = lambda: self.served.append(self.certificate.fingerprint)

    @contextmanager
    def running(self, kubeconfig, periods):
        loop = asyncio.new_event_loop()
        task = loop.create_task(self._run(kubeconfig, periods))
        thread = threading.Thread(target=loop.run_until_complete, args=[asyncio.wait([task])])
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.join()
            loop.close()
        with suppress(asyncio.CancelledError):
            task.result()

    def leaf(self):
        return ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", self.port), timeout=30))

    async def _run(self, kubeconfig, periods):
        async def admit(request):
            review = await request.json()
            verdict = {"uid": review.pop("request")["uid"], "allowed": True}
            response = web.json_response(review | {"response": verdict})
            response.force_close()
            return response

        app, address = web.Application(), Address("127.0.0.1", self.port)
        app.router.add_post("/", admit)
        async with (
            connect(str(kubeconfig)) as to,
            serving(app, address, "", lambda: self.certificate.context),
        ):
            await CertificateSecret(self.certificate, Client(to), "default", Settings(), periods).run()


@pytest.fixture
def start(cluster, stack):
    def start(*replicas, kubeconfig=cluster.kubeconfig, periods=SHORT, wait=True):
        for replica in replicas:
            stack.enter_context(replica.running(kubeconfig, periods))
        if wait:
            eventually_equal(lambda: {each.certificate.problem for each in replicas}, {None})

    return start


@pytest.fixture
def proxy(cluster, stack, tmp_path):
    return stack.enter_context(Proxy(cluster.control_plane, tmp_path / "proxy.kubeconfig"))


def register(cluster, *client_configs, paths=(VALIDATING, MUTATING)):
    """As Helm 4 does, by server-side apply. Each webhook fails closed, and is asked about `call` alone."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}
    webhooks = [
        {
            "name": f"{9 - number}.test.nodeshuffler.io",
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config,
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "rules": [rule],
            "objectSelector": {"matchLabels": {"certificate": "test"}},
        }
        for number, client_config in enumerate(client_configs)
    ]
    for path in paths:
        body = {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": f"{'Validating' if path == VALIDATING else 'Mutating'}WebhookConfiguration",
            "metadata": {"name": path.rpartition("/")[2]},
            "webhooks": webhooks,
        }
        headers = {"Content-Type": "application/apply-patch+yaml"}
        response = cluster.request(
            "PATCH", f"{path}?fieldManager=helm", data=json.dumps(body), headers=headers
        )
        assert response.ok, response.text


def call(cluster):
    """Why the API server could not call every webhook. None if it could."""
    body = {"metadata": {"name": "call", "labels": {"certificate": "test"}}}
    response = cluster.request("POST", "/api/v1/namespaces/default/configmaps?dryRun=All", json=body)
    return None if response.ok else response.json()["message"]


def without_a_lost_call(cluster, until):
    def check():
        if failure := call(cluster):
            pytest.fail(failure)
        return until()

    eventually(check, interval=0.03)


def bundles(cluster, paths=(VALIDATING, MUTATING)):
    webhooks = [webhook for path in paths for webhook in cluster.get(path)["webhooks"]]
    return {base64.b64decode(each["clientConfig"].get("caBundle", "")) for each in webhooks}


def stored(cluster):
    """The certificate of the authority in the Secret."""
    content = base64.b64decode(cluster.get(STORED).get("data", {}).get(AUTHORITY, ""))
    return content.partition(b"-----BEGIN PRIVATE")[0]


def encoded(content):
    return base64.b64encode(content).decode()


def create_secret(cluster, data=None):
    cluster.create(SECRETS, {"metadata": {"name": SECRET}, "data": data})


def has_replaced(cluster, old, replicas, leaves):
    """Each replica has served so many leaves, and only the Secret's authority is trusted."""
    if any(len(each.served) != leaves for each in replicas):
        return False
    return bundles(cluster) == {stored(cluster)} != {old}


@pytest.mark.parametrize("write", ["create", "patch"])
def test_replicas_that_start_together_agree_on_one_authority(cluster, proxy, start, caplog, write):
    caplog.set_level("DEBUG", "shuffler")
    replicas = Replica(), Replica()
    register(cluster, *(each.client_config for each in replicas))
    before = cluster.get(VALIDATING)["webhooks"]
    if write == "patch":
        create_secret(cluster)
    held = proxy.on(hang, verb=write, resource="secrets")

    start(*replicas, kubeconfig=proxy.kubeconfig, wait=False)
    eventually_equal(lambda: len(held.calls), 2)
    for certificate in (each.certificate for each in replicas):
        assert (certificate.fingerprint, certificate.expiry_timestamp()) == ("", 0)
        assert certificate.problem == "there is no certificate yet"
    held.remove()
    eventually(lambda: not any(each.certificate.problem for each in replicas))

    assert call(cluster) is None
    assert max(each.status for each in held.calls) == 409
    assert bundles(cluster) == {stored(cluster)}
    assert [each.served for each in replicas] == [
        [hashlib.sha256(each.leaf()).hexdigest()] for each in replicas
    ]
    after = cluster.get(VALIDATING)["webhooks"]
    for webhook in after:
        del webhook["clientConfig"]["caBundle"]
    assert after == before
    assert not [each for each in caplog.records if each.levelname == "WARNING"]
    logged = str([vars(each) for each in caplog.records])
    assert "PRIVATE" not in logged
    assert cluster.get(STORED)["data"][AUTHORITY][-100:] not in logged


def test_no_call_is_lost_when_it_is_renewed_or_its_secret_is_emptied_spoilt_or_deleted(cluster, start):
    replicas = Replica(), Replica()
    register(cluster, *(each.client_config for each in replicas))
    start(*replicas, periods=Periods(settle=0.4, resync=0.5, overlap=1.5))
    first_expiry = replicas[0].certificate.expiry_timestamp()

    def let_time_pass():
        for replica in replicas:
            replica.ahead = LIFETIME - timedelta(days=60)

    causes = (
        let_time_pass,
        lambda: cluster.patch(STORED, {"data": None}),
        lambda: cluster.patch(STORED, {"data": {AUTHORITY: encoded(b"\xff garbage")}}),
        lambda: cluster.delete(STORED),
    )
    for leaves, cause in enumerate(causes, 2):
        old = stored(cluster)
        cause()
        without_a_lost_call(
            cluster, lambda old=old, leaves=leaves: has_replaced(cluster, old, replicas, leaves)
        )
        assert replicas[0].certificate.expiry_timestamp() > first_expiry + timedelta(days=300).total_seconds()


def test_a_replica_whose_watches_stall_loses_no_call_to_a_renewal(cluster, proxy, start):
    replicas = prompt, late = Replica(), Replica()
    register(cluster, prompt.client_config, late.client_config)
    proxy.on(hang, verb="watch")
    start(prompt, periods=Periods(settle=0.4, resync=0.5, overlap=2.5))
    start(late, kubeconfig=proxy.kubeconfig, periods=Periods(settle=0.4, resync=0.5, overlap=2.5))
    old = stored(cluster)

    cluster.patch(STORED, {"data": None})

    without_a_lost_call(cluster, lambda: has_replaced(cluster, old, replicas, 2))


def test_a_ca_bundle_that_is_wiped_comes_back_and_an_upgrade_does_not_conflict(cluster, start):
    replica = Replica()
    register(cluster, replica.client_config, paths=[VALIDATING])
    start(replica)
    trusted = {stored(cluster)}

    register(cluster, replica.client_config)  # The first group.
    eventually_equal(lambda: bundles(cluster), trusted)
    for path, bundle in ((VALIDATING, None), (MUTATING, encoded(b"\n"))):
        webhooks = cluster.get(path)["webhooks"]
        webhooks[0]["clientConfig"]["caBundle"] = bundle
        cluster.patch(path, {"webhooks": webhooks})
        eventually_equal(lambda: bundles(cluster), trusted)
    register(cluster, {"url": f"https://127.0.0.1:{replica.port}"})  # Without the slash.

    assert bundles(cluster) == trusted
    eventually_equal(lambda: call(cluster), None)
    assert len(replica.served) == 1


def test_a_new_name_is_served_beside_the_old_with_no_change_of_trust(cluster, start):
    replica = Replica()
    register(cluster, replica.client_config)
    start(replica)
    trusted = bundles(cluster)

    register(cluster, {"url": f"https://localhost:{replica.port}/"}, paths=[VALIDATING])
    eventually(lambda: len(replica.served) == 2)
    assert call(cluster) is None
    register(cluster, {"service": {"name": "router", "namespace": "default"}})
    eventually(lambda: len(replica.served) == 3)

    leaf = x509.load_der_x509_certificate(replica.leaf())
    names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert {str(each.value) for each in names} == {"127.0.0.1", "localhost", "router.default.svc"}
    assert bundles(cluster) == trusted


def test_webhooks_that_call_another_namespace_are_left_alone(cluster, start):
    replica = Replica()
    register(cluster, {"service": {"name": "router", "namespace": "elsewhere"}})

    start(replica, wait=False)

    eventually(lambda: "calls a router in namespace default" in replica.certificate.problem)
    assert bundles(cluster) == {b""}


def test_the_authority_that_helm_made_is_trusted_for_a_while_and_then_dropped(cluster, start):
    replica, helms = Replica(), trustme.CA()
    old, leaf = helms.cert_pem.bytes(), helms.issue_cert("127.0.0.1")
    pair = {"tls.crt": leaf.cert_chain_pems[0].bytes(), "tls.key": leaf.private_key_pem.bytes()}
    create_secret(cluster, {key: encoded(value) for key, value in (pair | {"ca.crt": old}).items()})
    register(cluster, replica.client_config | {"caBundle": encoded(old)})

    start(replica)
    without_a_lost_call(cluster, lambda: has_replaced(cluster, old, [replica], 1))

    assert cluster.get(VALIDATING)["metadata"]["generation"] == 3  # Made, added to, and dropped from.


def test_a_missing_right_is_named_and_the_charts_rights_are_enough(cluster, start, tmp_path, caplog):
    def grant(verbs, resources, names):
        rule = {"apiGroups": ["", "admissionregistration.k8s.io"], "resources": resources}
        rules = cluster.get(role).get("rules") or []
        cluster.patch(role, {"rules": [*rules, rule | {"verbs": verbs, "resourceNames": names}]})

    def problem_has(*parts):
        eventually(lambda: all(part in (replica.certificate.problem or "") for part in parts))

    rbac, account = "/apis/rbac.authorization.k8s.io/v1", "/api/v1/namespaces/default/serviceaccounts"
    name, replica = "certificate", Replica()
    binding = {
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    }
    for collection, body in {
        account: {},
        f"{rbac}/clusterroles": {},
        f"{rbac}/clusterrolebindings": binding,
    }.items():
        cluster.create(collection, {"metadata": {"name": name}, **body})
    role, token = (
        f"{rbac}/clusterroles/{name}",
        cluster.create(f"{account}/{name}/token", {})["status"]["token"],
    )
    configurations = ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"]
    grant(["get", "list", "watch"], ["secrets", *configurations], [SECRET, BINDER, ROUTER])
    register(cluster, replica.client_config)

    kubeconfig = cluster.control_plane.write_kubeconfig(tmp_path / "kubeconfig", token=token)
    caplog.set_level("DEBUG", "shuffler")  # A warning that another test has caused is held back.
    start(replica, kubeconfig=kubeconfig, wait=False)
    problem_has(f"cannot create secrets/{SECRET}", "forbidden", "--cert-dir")
    create_secret(cluster)
    problem_has(f"cannot patch secrets/{SECRET}", "forbidden")
    grant(["patch"], ["secrets"], [SECRET])
    problem_has(f"cannot patch validatingwebhookconfigurations/{BINDER}", "forbidden")
    assert replica.served == []
    grant(["patch"], configurations, [BINDER, ROUTER])
    eventually(lambda: not replica.certificate.problem)

    assert call(cluster) is None
    assert f"cannot create secrets/{SECRET}" in str([vars(each) for each in caplog.records])


def test_failed_writes_leave_it_ready_for_as_long_as_it_is_trusted(cluster, proxy, start):
    replica, nearly_spent = Replica(), Authority.create(datetime.now(UTC) - LIFETIME + timedelta(days=1))
    create_secret(cluster, {AUTHORITY: encoded(nearly_spent.serialize())})
    register(cluster, replica.client_config | {"caBundle": encoded(nearly_spent.pem)})
    refusal = proxy.on(answer(403), verb="patch")

    start(replica, kubeconfig=proxy.kubeconfig)
    assert (call(cluster), bool(refusal.calls)) == (None, True)
    assert replica.certificate.expiry_timestamp() == nearly_spent.expiry.timestamp()

    register(cluster, replica.client_config)
    eventually(lambda: "caBundle does not trust" in (replica.certificate.problem or ""))


def test_an_authority_is_served_once_settled_and_the_old_is_dropped_after_the_overlap():
    rotation, both = Rotation(Periods(settle=3, resync=30, overlap=300)), (b"old", b"new")

    def at(time, bundles=(both, both), served=b"new"):
        rotation.observe(b"new", bundles, time)
        return rotation.may_serve_newest, rotation.wanted(bundles[-1], served)

    assert at(0, [both, (b"old",)], served=b"old") == (False, both)
    assert at(1000, [both, ()], served=b"old") == (False, both)
    assert (at(2000), rotation.next_look) == ((False, both), 2003)
    assert (at(2003), rotation.next_look) == ((True, both), 2033)
    assert (at(2299), rotation.next_look) == ((True, both), 2300)
    assert at(2300) == (True, (b"new",))
    assert at(2300, served=b"old") == (True, both)

    rotation.lose_touch()
    assert at(3000) == (False, both)
    assert at(4000, [(b"new", b"rolled back")]) == (False, (b"new", b"rolled back"))
    assert at(4300, [(b"new", b"rolled back")]) == (True, (b"new",))


def test_a_bundle_is_bounded_and_keeps_what_is_served():
    rotation, bundle = Rotation(Periods()), tuple(b"%d" % number for number in range(100))
    rotation.observe(b"new", [bundle], 0)

    assert rotation.wanted(bundle, b"0") == (b"0", *bundle[1 - MOST_TRUSTED :], b"new")


def test_only_a_whole_authority_that_can_sign_now_is_read_from_the_secret():
    time = datetime.now(UTC)
    good, other, leaf = Authority.create(time), Authority.create(time), trustme.CA().issue_cert("a")
    rsa = trustme.CA(key_type=trustme.KeyType.RSA)
    unusable = (
        b"",
        good.pem,
        good.serialize()[:-60],
        good.serialize().removeprefix(good.pem),
        good.pem + other.serialize().removeprefix(other.pem),
        leaf.private_key_and_cert_chain_pem.bytes(),
        rsa.cert_pem.bytes() + rsa.private_key_pem.bytes(),
    )

    assert Authority.parse(good.serialize(), time) == good
    assert Authority.parse(good.serialize(), good.expiry) is None
    assert [Authority.parse(each, time) for each in unusable] == [None] * len(unusable)


def test_no_key_is_left_in_a_file_and_a_missing_tmp_is_named(tmp_path, monkeypatch):
    authority = Authority.create(datetime.now(UTC))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    authority.issue(["::1"], certificate := Certificate())
    assert certificate.expiry == authority.expiry
    tmp_path.rmdir()  # Only if it is empty.
    with pytest.raises(ShufflerError, match="mount a writable /tmp"):
        authority.issue(["::1"], certificate)


@pytest.mark.parametrize("expired", [False, True])
def test_a_missing_or_expired_certificate_is_named_in_one_line(tmp_path, expired):
    if expired:
        write_certificate(tmp_path, not_after=datetime(2020, 1, 2, tzinfo=UTC))
    command = [sys.executable, "-m", "shuffler", "router", f"--cert-dir={tmp_path}", "--kubeconfig=absent"]

    result = subprocess.run(command, capture_output=True, text=True, check=False)

    [line] = result.stderr.splitlines()
    assert result.returncode == 2
    assert f"{tmp_path}/tls.crt" in line
    assert ("expired at 2020-01-02T00:00:00Z" if expired else "No such file") in line


async def test_a_bad_pair_is_named_and_the_last_good_one_stays_until_it_expires(tmp_path):
    time = datetime.now(UTC)
    write_certificate(tmp_path, not_after=time + timedelta(days=1))
    certificate = Certificate(lambda: time)
    files = CertificateFiles(certificate, tmp_path)
    context = certificate.context

    trustme.CA().private_key_pem.write_to_path(tmp_path / "tls.key")
    with pytest.raises(InputError, match=r"tls\.key is not the unencrypted PEM key of"):
        await files.reload()
    (tmp_path / "tls.crt").write_text("")
    with pytest.raises(InputError, match=r"tls\.crt does not hold a certificate"):
        await files.reload()

    assert (certificate.context, certificate.problem) == (context, None)
    time += timedelta(days=2)
    assert certificate.problem.startswith(f"the certificate {tmp_path}/tls.crt expired at")
