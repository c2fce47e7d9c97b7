"""Real Helm on a real API server: a group from an empty cluster on, and the router that it brings."""

import base64
import contextlib
import os
import re
import sys

import pytest
import requests
import yaml
from click.testing import CliRunner

from shuffler.cli import main
from shuffler.sandbox import Process, free_port
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.router import WEBHOOK
from tests.manifests.rendering import CHART, RELEASED_CHART, RefusedError
from tests.support.api import PARTITIONS, SCHEDULERS
from tests.support.pods import PODS
from tests.support.waiting import consistently, eventually, eventually_equal

ROUTER = "node-shuffler-router"
OURS = "/api/v1/namespaces/node-shuffler"
DEPLOYMENTS = "/apis/apps/v1/namespaces/node-shuffler/deployments"
SECRET = f"{OURS}/secrets/{ROUTER}"
CONFIGURATION = f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{WEBHOOK}"


def members(count):
    """In the chart's own namespace, which the fixtures remove."""
    return f"--set=groups.g.members={count},groups.g.namespace=node-shuffler"


@pytest.fixture
def helm(helm):
    yield helm
    helm("uninstall", "shuffler", "--ignore-not-found")


def adopted(cluster):
    schedulers = cluster.get(SCHEDULERS)["items"]
    return {each["metadata"]["name"]: each["spec"].get("adopts", []) for each in schedulers}


def pod_spec(cluster, name):
    return cluster.get(f"{DEPLOYMENTS}/{name}")["spec"]["template"]["spec"]


def first_members_file(cluster):
    return yaml.safe_load(cluster.get(f"{OURS}/configmaps/kube-scheduler-g")["data"]["config.yaml"])


def test_one_command_installs_a_group_on_an_empty_cluster_and_upgrades_lose_no_name(cluster, helm):
    def upgrade(*flags):
        helm("upgrade", "shuffler", CHART, *flags)
        return adopted(cluster), [each["schedulerName"] for each in first_members_file(cluster)["profiles"]]

    for collection in (SCHEDULERS, PARTITIONS):
        cluster.remove_crd(collection)
    cluster.add_nodes(2)
    notes = helm("install", "shuffler", CHART, members(4))
    assert "CRD" not in notes
    commands = [line.split()[1:] for line in notes.splitlines() if line.startswith("  kubectl ")]
    assert len(commands) == 4
    for words in commands:  # No pod starts here, so none may wait for that.
        cluster.kubectl(*words, *["--watch=false"] * ("rollout" in words))
    four = {"g": [], "g-2": [], "g-3": [], "g-4": []}
    assert adopted(cluster) == four
    assert first_members_file(cluster)["percentageOfNodesToScore"] == 50 // 4
    certificate = cluster.get(SECRET)["data"]
    for name in (ROUTER, "kube-scheduler-g"):  # The namespace enforces `restricted`.
        pod = pod_spec(cluster, name)
        cluster.create(f"{OURS}/pods?dryRun=All", {"metadata": {"name": "p"}, "spec": pod})
    assert pod["containers"][0]["image"].endswith(cluster.get("/version")["gitVersion"].partition("+")[0])

    cluster.patch(f"{SCHEDULERS}/g-2", {"spec": {"weight": 3}})
    environment = {"KUBECONFIG": str(cluster.kubeconfig)}
    advice = CliRunner().invoke(main, ["drain", "g-4"], env=environment).stdout
    assert ("groups.g.members to" in advice, "kubectl" in advice) == (True, False)
    over = CliRunner().invoke(main, ["scheduler-config", "g", "--members=3"], env=environment)
    assert (over.exit_code, over.stdout, "Helm manages g" in over.stderr) == (2, "", True)
    cluster.delete_scheduler("g-3")
    cluster.add_scheduler("g-9", group="g")  # Not the chart's to retire.
    two = {"g": ["g-3", "g-4"], "g-2": [], "g-9": []}, ["g", "g-3", "g-4"]
    assert upgrade(members(2)) == two
    assert upgrade("--reuse-values", "--set=groups.g.qps=100") == two
    assert upgrade(members(4)) == (four | {"g-9": []}, ["g"])
    assert cluster.get(f"{SCHEDULERS}/g-2")["spec"]["weight"] == 3
    assert cluster.get(SECRET)["data"] == certificate
    assert cluster.get(CONFIGURATION)["webhooks"][0]["clientConfig"]["caBundle"] == certificate["ca.crt"]

    helm("uninstall", "shuffler")
    assert (adopted(cluster), cluster.get(PARTITIONS)["items"]) == ({"g-9": []}, [])
    assert cluster.request("GET", CONFIGURATION).status_code == 404


def test_a_missing_or_older_crd_is_refused_with_the_remedy_and_left_alone_without_groups(cluster, helm):
    cluster.install_scheduler_spec({"type": "object", "properties": {"weight": {"type": "integer"}}})
    with pytest.raises(RefusedError, match=r"kubectl-apply-crds-first/scheduler.yaml: conflict"):
        helm("install", "shuffler", CHART, members(2))
    with pytest.raises(RefusedError, match=r"has no spec.group; first run: kubectl apply -f crds/"):
        helm("install", "shuffler", CHART, members(2), "--server-side=false")  # As Helm 3 does it.
    assert "CRD" not in helm("install", "shuffler", CHART)
    cluster.remove_crd(SCHEDULERS)
    notes = helm("upgrade", "shuffler", CHART)
    assert re.findall("kubectl apply -f (.*)", notes) == ["crds/scheduler.yaml"]
    with pytest.raises(RefusedError, match=r"needs the Scheduler CRD.*first run: kubectl apply -f crds/"):
        helm("upgrade", "shuffler", CHART, members(2))

    helm("uninstall", "shuffler")
    cluster.control_plane.install_crds(optional=False)
    helm("install", "shuffler", CHART, members(2))
    assert adopted(cluster) == {"g": [], "g-2": []}


def test_a_release_of_the_first_chart_gains_a_group_with_its_values_reused(cluster, helm):
    helm("install", "shuffler", RELEASED_CHART)
    helm("upgrade", "shuffler", CHART, "--reuse-values", members(2), "--set=podLabels.team=a")
    assert adopted(cluster) == {"g": [], "g-2": []}
    assert cluster.get(f"{DEPLOYMENTS}/{ROUTER}")["spec"]["replicas"] == 2
    pods = [each["spec"]["template"] for each in cluster.get(DEPLOYMENTS)["items"]]
    assert [pod["metadata"]["labels"]["team"] for pod in pods] == ["a"] * 4


def mount(cluster, pod, root):
    """Writes the pod's volumes below `root`, as the kubelet would."""
    volumes = {each["name"]: each for each in pod["volumes"]}
    for each in pod["containers"][0]["volumeMounts"]:
        volume, folder = volumes[each["name"]], root / each["mountPath"].lstrip("/")
        folder.mkdir(parents=True, exist_ok=True)
        if "secret" in volume:
            data = cluster.get(f"{OURS}/secrets/{volume['secret']['secretName']}")["data"]
            files = {name: base64.b64decode(text).decode() for name, text in data.items()}
        else:
            files = cluster.get(f"{OURS}/configmaps/{volume['configMap']['name']}")["data"]
        for name, text in files.items():
            (folder / name).write_text(text)


@contextlib.contextmanager
def running_router(cluster, root):
    """The Deployment's command, with its files and account. The Service leads to it once it is ready."""
    pod = pod_spec(cluster, ROUTER)
    (container,) = pod["containers"]
    mount(cluster, pod, root)
    token = cluster.kubectl("create", "token", pod["serviceAccountName"], "--namespace=node-shuffler").strip()
    kubeconfig = cluster.control_plane.write_kubeconfig(root / "kubeconfig", token=token)
    ports = {each["name"]: free_port() for each in container["ports"]}
    arguments = " ".join(container["args"]).replace("=/", f"={root}/")
    for each in container["ports"]:
        arguments = arguments.replace(f"=:{each['containerPort']}", f"=127.0.0.1:{ports[each['name']]}")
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
        service = cluster.patch(
            f"{OURS}/services/{ROUTER}", {"spec": {"type": "ExternalName", "externalName": "localhost"}}
        )
        (port,) = service["spec"]["ports"]
        (webhook,) = cluster.get(CONFIGURATION)["webhooks"]
        assert webhook["clientConfig"]["service"]["port"] == port["port"]
        webhook["clientConfig"]["service"]["port"] = ports[port["targetPort"]]
        cluster.patch(CONFIGURATION, {"webhooks": [webhook]})
        yield lambda: mount(cluster, pod, root)
    finally:
        process.kill()


def test_the_api_server_has_pods_routed_with_the_charts_account_and_certificate_through_a_renewal(
    cluster, helm, tmp_path
):
    def routed():
        pods = [cluster.create(f"{PODS}?dryRun=All", pod_body(f"p-{n}", "g", 1)) for n in range(4)]
        return {pod["metadata"].get("annotations", {}).get("nodeshuffler.io/routed-from") for pod in pods}

    helm("install", "shuffler", CHART, "--set=router.groups={g}")
    for name in ("g", "g-2"):
        cluster.add_scheduler(name, group="g")
        cluster.add_node(name, owner=name)
    rules = cluster.get(f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{ROUTER}")["rules"]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}
    with running_router(cluster, tmp_path) as update_volumes:
        eventually_equal(routed, {"g"})

        def renew():
            cluster.delete(SECRET)
            helm("upgrade", "shuffler", CHART, "--reuse-values")

        renew()
        consistently(lambda: routed() == {"g"}, duration=1)
        renew()  # The CA of the certificate that it still serves is now trusted no more.
        eventually_equal(routed, {None})
        update_volumes()
        eventually_equal(routed, {"g"})
