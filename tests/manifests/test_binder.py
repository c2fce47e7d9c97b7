"""The binder as it is installed, on a real API server: who waits for it, and what its account may do."""

import base64
import contextlib
import json
import os
import re
import sys

import pytest
import requests
import yaml

from shuffler.admin.group_config import GroupConfig
from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.api import keys
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.process import Process, free_port
from testbed import webhooks
from tests.manifests.admission import CORDON, refusal
from tests.manifests.rendering import CHART, chart_with, with_router
from tests.support.api import NODES, leases
from tests.support.pods import PODS
from tests.support.waiting import eventually, eventually_equal

ROUTER = "node-shuffler-router"
OURS = "/api/v1/namespaces/node-shuffler"
SECRET = f"{OURS}/secrets/{ROUTER}-tls"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"
ROUTING = f"{ADMISSION}/mutatingwebhookconfigurations/{webhooks.ROUTER}"
BINDING = f"{ADMISSION}/validatingwebhookconfigurations/{webhooks.BINDER}"
BINDER = ("ValidatingWebhookConfiguration", webhooks.BINDER)
HELD = {"key": keys.HELD, "effect": "PreferNoSchedule"}


def bind(cluster, pod, node, user="someone", query="", annotations=None):
    body = {"metadata": {"name": pod, "annotations": annotations}, "target": {"name": node}}
    headers = {"Impersonate-User": user, "Impersonate-Group": "system:masters"}
    return cluster.request("POST", f"{PODS}/{pod}/binding{query}", json=body, headers=headers)


def accounts(objects):
    """The user that each kube-scheduler among the objects runs as, by its name."""
    return {
        each["metadata"]["name"].removeprefix("kube-scheduler-"): ":".join(
            [
                "system:serviceaccount",
                each["metadata"]["namespace"],
                each["spec"]["template"]["spec"]["serviceAccountName"],
            ]
        )
        for each in objects
        if each["kind"] == "Deployment" and each["metadata"]["name"].startswith("kube-scheduler-")
    }


def test_of_each_group_one_scheduler_binds_without_the_binder_and_the_others_wait(
    cluster, namespaces, tmp_path
):
    def webhook_for(user, annotations=None):
        """Its Service does not exist, so each call shows as a refusal."""
        answer = bind(cluster, "p", "n", user, "?dryRun=All", annotations).json()["message"]
        return "".join(re.findall(r'failed calling webhook "(\w+)', answer))

    def may_evict(user):
        mark = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        headers = {"Impersonate-User": user, "Impersonate-Group": "system:masters"}
        body = victim | {"status": victim["status"] | {"conditions": [mark]}}
        return cluster.request("PUT", f"{PODS}/victim/status?dryRun=All", json=body, headers=headers).ok

    victim = cluster.create(PODS, pod_body("victim", "a", 1))
    groups = {"a": {"members": 2}, "a-8": {"members": 2}, "b": {"members": 2, "group": "default-scheduler"}}
    charted = chart_with(groups=groups, router={"groups": ["c.d"], "firstMembers": {"e": "renamed"}})
    generated = [
        *GroupConfig(SchedulerConfig("c.d", namespace="ops"), 10).objects(),
        *GroupConfig(SchedulerConfig("e", group="renamed"), 2).objects(),
        *(each for name in ("a-1", "a-x", "cxd-2", "alone-2") for each in SchedulerConfig(name).objects()),
    ]
    users = accounts([*charted.values(), *generated])
    users |= {name: name for name in ("system:kube-scheduler", "kube-scheduler-a-2")}
    waiting = {"a-2", "a-8-2", "b", "b-2", *(f"c.d-{number}" for number in range(2, 11)), "e-2"}
    assert waiting < users.keys()
    expected = {name: "members" if name in waiting else "others" for name in users}

    data = {"groups": '["a", "a-8", "c.d"]', "firstMembers": '{"b": "default-scheduler", "e": "renamed"}'}
    patch = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"{ROUTER}-groups"}, "data": data}
    for objects in (charted, with_router(tmp_path, patches=[{"patch": json.dumps(patch)}])):
        members, others, *_ = objects[BINDER]["webhooks"]
        assert (members["failurePolicy"], others["failurePolicy"]) == ("Fail", "Ignore")
        others["failurePolicy"] = "Fail"
        cluster.create(BINDING.rpartition("/")[0], objects[BINDER])
        eventually_equal(lambda: {name: webhook_for(user) for name, user in users.items()}, expected)
        assert webhook_for("a-python-member", {keys.NEEDS_BINDER: "true"}) == "members"
        assert {name for name, user in users.items() if not may_evict(user)} == waiting
        cluster.delete(BINDING)
        eventually_equal(lambda: webhook_for(users["b"]), "")


@pytest.fixture
def token(cluster, helm):
    """That of the router's account, in a release that routes the group g."""
    helm("install", "shuffler", CHART, "--set=router.groups={g}")
    yield cluster.create(f"{OURS}/serviceaccounts/{ROUTER}/token", {"spec": {}})["status"]["token"]
    cluster.delete(BINDING)


def test_its_account_may_change_only_its_taint_its_lease_its_secret_and_cabundle(cluster, token):
    def refused(path, patch):
        return refusal(cluster, token, path, patch)

    def status(method, path, body=None):
        headers = {"Authorization": f"Bearer {token}"}
        return cluster.request(method, f"{path}?dryRun=All", json=body, headers=headers).status_code

    node, theirs = f"{NODES}/n", {"key": "example.com/theirs", "effect": "NoSchedule"}
    cluster.add_node("n", owner="g", labels={"example.com/old": "x"})
    cluster.patch(node, {"spec": {"taints": [theirs]}})
    eventually(lambda: f"{ROUTER} may not change spec.unschedulable" in refused(node, CORDON))
    assert refused(node, {"spec": {"taints": [theirs, HELD]}}) == ""
    for patch in [
        {"spec": {"taints": [HELD]}},
        {"spec": {"taints": [theirs, HELD | {"effect": "NoExecute"}]}},
        {"spec": {"taints": [theirs, HELD | {"key": "other"}]}},
        {"spec": {"taints": [theirs | {"value": "changed"}, HELD]}},
        {"metadata": {"labels": {keys.LABEL: "g"}}},
        {"metadata": {"labels": {"example.com/old": None}}},
        {"metadata": {"annotations": {keys.OWNER: "other"}}},
        {"metadata": {"annotations": None}},
        {"metadata": {"finalizers": ["example.com/hold"]}},
    ]:
        assert f"{ROUTER} may" in refused(node, patch), patch
    cluster.patch(node, {"spec": {"taints": [HELD]}})
    assert refused(node, {"spec": {"taints": None}}) == ""

    for path in (ROUTING, BINDING):
        first, *rest = cluster.get(path)["webhooks"]
        trusting = first["clientConfig"] | {"caBundle": "Y2E="}
        elsewhere = {"service": trusting["service"] | {"name": "other"}}
        assert refused(path, {"webhooks": [first | {"clientConfig": trusting}, *rest]}) == ""
        for changed in [
            [first | {"clientConfig": trusting | elsewhere}, *rest],
            [first | {"clientConfig": {"url": "https://127.0.0.1/"}}, *rest],
            [first | {"timeoutSeconds": 30}, *rest],
            [first | {"rules": [first["rules"][0] | {"resources": ["secrets"]}]}, *rest],
            [{key: value for key, value in first.items() if key != "matchConditions"}, *rest],
            [first, *rest, first | {"name": "more.example.com"}],
            rest,
        ]:
            assert "nothing of a webhook but its caBundle" in refused(path, {"webhooks": changed}), changed
        assert f"{ROUTER} may" in refused(path, {"metadata": {"annotations": {"example.com/new": "x"}}})
        assert (status("DELETE", path), status("GET", f"{path}-other")) == (403, 403)

    ours = leases("node-shuffler")
    assert status("POST", ours, {"metadata": {"name": "node-shuffler-binder"}}) == 201
    assert status("POST", ours, {"metadata": {"name": "node-shuffler"}}) == 422
    assert status("POST", leases(), {"metadata": {"name": "node-shuffler-binder"}}) == 403
    assert "forbidden" in refused(f"{ours}/node-shuffler", {})
    assert refused(SECRET, {"data": {"authority.pem": "Y2E="}}) == ""
    for method, path in [
        ("GET", f"{OURS}/secrets"),
        ("GET", f"{OURS}/secrets/other"),
        ("POST", f"{OURS}/secrets"),
        ("DELETE", f"{PODS}/p"),
        ("POST", f"{PODS}/p/binding"),
        ("PUT", f"{node}/status"),
    ]:
        assert status(method, path) == 403, path


def lead_service_to(cluster, ports):
    """No endpoints exist here, so the Service becomes a name for the loopback."""
    spec = {"type": "ExternalName", "externalName": "localhost"}
    (port,) = cluster.patch(f"{OURS}/services/{ROUTER}", {"spec": spec})["spec"]["ports"]
    for path in (ROUTING, BINDING):
        changed = cluster.get(path)["webhooks"]
        for webhook in changed:
            assert webhook["clientConfig"]["service"]["port"] == port["port"]
            webhook["clientConfig"]["service"]["port"] = ports[port["targetPort"]]
        cluster.patch(path, {"webhooks": changed})


@contextlib.contextmanager
def running_router(cluster, token, root):
    """The Deployment's command, with its policy file and its account. Gives its log, once it is ready."""
    deployment = cluster.get(f"/apis/apps/v1/namespaces/node-shuffler/deployments/{ROUTER}")
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    policy = root / container["volumeMounts"][0]["mountPath"].lstrip("/")
    policy.mkdir(parents=True)
    for name, text in cluster.get(f"{OURS}/configmaps/node-shuffler")["data"].items():
        (policy / name).write_text(text)
    kubeconfig = cluster.control_plane.write_kubeconfig(root / "kubeconfig", token=token)
    kubeconfig.write_text(kubeconfig.read_text().replace('"default"', '"node-shuffler"'))  # As in its pod.
    ports = {each["name"]: free_port() for each in container["ports"]}
    arguments = " ".join(container["args"]).replace("=/", f"={root}/").replace("$(POD_IP)", "127.0.0.1")
    for each in container["ports"]:
        arguments = arguments.replace(f":{each['containerPort']}", f":{ports[each['name']]}")
    arguments = arguments.replace("=:", "=127.0.0.1:")
    lead_service_to(cluster, ports)
    command = [sys.executable, "-m", "shuffler", *arguments.split(), f"--kubeconfig={kubeconfig}"]
    env = {key: value for key, value in os.environ.items() if not key.startswith(("SHUFFLER_", "KUBE"))}
    process = Process(command, root / "router.log", env)

    def passes(probe):
        assert process.returncode is None, process.last_line()
        url = f"http://127.0.0.1:{ports[probe['httpGet']['port']]}{probe['httpGet']['path']}"
        with contextlib.suppress(requests.ConnectionError):
            return cluster.session.get(url, headers={"Authorization": None}, timeout=30).ok

    try:
        eventually(lambda: passes(container["readinessProbe"]) and passes(container["livenessProbe"]))
        yield root / "router.log"
    finally:
        process.kill()


def test_with_the_charts_account_it_makes_a_certificate_that_upgrades_keep_and_routes_binds_and_taints(
    cluster, helm, token, tmp_path
):
    def routed():
        pod = cluster.create(f"{PODS}?dryRun=All", pod_body("p", "g", 1))
        return pod["metadata"].get("annotations", {}).get(keys.ROUTED_FROM)

    def trust():
        hooks = [webhook for path in (ROUTING, BINDING) for webhook in cluster.get(path)["webhooks"]]
        return cluster.get(SECRET)["data"], {each["clientConfig"].get("caBundle") for each in hooks}

    def add_pod(name, scheduler):
        body = pod_body(name, scheduler, 0)
        body["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
        cluster.create(PODS, body)

    def taints():
        return cluster.get(f"{NODES}/g")["spec"].get("taints", [])

    member = "system:serviceaccount:kube-system:kube-scheduler-g-2"
    for name in ("g", "g-2"):
        cluster.add_scheduler(name, group="g")
        cluster.add_node(name, owner=name)
    add_pod("nominated", "other")
    add_pod("rival", "g-2")
    cluster.patch(f"{PODS}/nominated/status", {"status": {"nominatedNodeName": "g"}})
    with running_router(cluster, token, tmp_path) as log:
        eventually_equal(routed, "g")
        eventually(lambda: bind(cluster, "rival", "g-2", member, "?dryRun=All").ok)
        assert bind(cluster, "rival", "g", member).status_code == 409
        eventually_equal(taints, [HELD])
        assert bind(cluster, "nominated", "g").ok
        eventually_equal(taints, [])

        before = trust()
        helm("upgrade", "shuffler", CHART, "--set=router.groups={g,h}")
        assert trust() == before
        assert "PRIVATE KEY" in base64.b64decode(before[0]["authority.pem"]).decode()
        assert before[0]["authority.pem"] not in helm("get", "manifest", "shuffler")

        cluster.patch(SECRET, {"data": None})  # As docs/install.md says to.
        eventually(lambda: log.read_text().count("Serving a new certificate") == 2)
        assert bind(cluster, "rival", "g-2", member).ok

        helm("upgrade", "shuffler", CHART, "--reset-values", "--set=router.enabled=true")
        (only,) = cluster.get(BINDING)["webhooks"]
        assert (only["failurePolicy"], "matchConditions" in only) == ("Ignore", False)
        assert not re.findall(r".*(?:forbidden|denied).*", log.read_text(), re.IGNORECASE)


def test_a_release_with_helms_certificate_upgrades_and_rolls_back_after_the_router_has_set_cabundle(
    cluster, helm, tmp_path
):
    def bundles():
        return [each["clientConfig"].get("caBundle") for each in cluster.get(ROUTING)["webhooks"]]

    def secrets():
        return list(cluster.metadata("/api/v1/namespaces/default/secrets").keys() & {ROUTER, f"{ROUTER}-tls"})

    # What matters here of the chart that made the certificate itself.
    service = {"name": ROUTER, "namespace": "default"}
    routing = webhooks.router_configuration(["g"], {"service": service, "caBundle": "b2xk"})
    routing["webhooks"][0]["name"] = "groups.router.nodeshuffler.io"
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": service, "type": "kubernetes.io/tls"}
    secret["data"] = {"tls.crt": "b2xk", "tls.key": "b2xk"}
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: node-shuffler, version: 0.1.1}")
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates" / "router.yaml").write_text(yaml.safe_dump_all([routing, secret]))

    helm("install", "shuffler", tmp_path)
    try:
        helm("upgrade", "shuffler", CHART, "--set=namespace=default,router.groups={g}")
        assert (bundles(), secrets()) == ([None], [f"{ROUTER}-tls"])
        cluster.request(
            "PATCH",
            ROUTING,
            json=[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "bmV3"}],
            headers={"Content-Type": "application/json-patch+json"},
        ).raise_for_status()
        helm("rollback", "shuffler", "1")
        assert (bundles(), secrets()) == (["b2xk"], [ROUTER])
        assert cluster.request("GET", BINDING).status_code == 404
    finally:
        helm("uninstall", "shuffler")
