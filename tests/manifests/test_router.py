"""The router's objects, from the chart and from the kustomize component."""

import json
import os
import re

import pytest
import yaml

from shuffler.api import keys
from shuffler.cli.router import router
from shuffler.cli.run import run
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.router import WEBHOOK, webhook_configuration
from tests.manifests.rendering import MANIFESTS, ROOT, RefusedError, chart, chart_with, kustomize, overlay
from tests.support.pods import PODS
from tests.support.waiting import eventually_equal

ROUTER = "node-shuffler-router"
CONFIGURATION = ("MutatingWebhookConfiguration", WEBHOOK)
ISSUED = {"certManager": {"enabled": True}}


def pod(objects, name=ROUTER):
    return objects["Deployment", name]["spec"]["template"]


def routers(objects):
    return {(kind, name): each for (kind, name), each in objects.items() if ROUTER in name}


def flags(objects, command, name):
    word, *arguments = pod(objects, name)["spec"]["containers"][0]["args"]
    assert word == command.name
    return command.make_context(word, arguments).params


@pytest.mark.parametrize(
    ("values", "groups", "namespace"),
    [
        ({"groups": {"shards": {"members": 1}}}, ["shards"], "node-shuffler"),
        ({"router": {"groups": ["default-scheduler"]}}, ["default-scheduler"], "kube-system"),
        (
            {
                "groups": {"a": {"members": 1, "group": "default-scheduler"}, "no": {"members": 1}},
                "router": {"groups": ["no", "1e3"]},
            },
            ["default-scheduler", "no", "1e3"],
            "ops",
        ),
    ],
)
def test_the_webhooks_are_those_that_the_admission_tests_use(values, groups, namespace):
    objects = chart_with(namespace=namespace, **values)
    service = {"name": ROUTER, "namespace": namespace, "path": "/route"}
    client = {"service": service, "caBundle": objects["Secret", ROUTER]["data"]["ca.crt"]}
    assert objects[CONFIGURATION]["webhooks"] == webhook_configuration(groups, client, namespace)["webhooks"]


def test_it_runs_only_with_a_group_and_can_be_turned_off():
    assert routers(chart_with(groups={"a": {"members": 1}}, router={"enabled": False})) == {}
    with pytest.raises(RefusedError, match="there is no group to route"):
        chart("--set=router.enabled=true")


def test_a_release_that_reuses_an_older_charts_values_gets_the_same_router():
    removed = chart(
        "--set=router.groups={g},router.certManager.enabled=true,router.replicas=null,router.resources=null"
    )
    assert removed == chart_with(router={"groups": ["g"], **ISSUED})


def test_each_selector_finds_only_its_own_pods_and_none_of_ours_is_routed():
    objects = chart_with(groups={"a": {"members": 1}}, router=ISSUED)
    pods = {name: pod(objects, name)["metadata"]["labels"] for kind, name in objects if kind == "Deployment"}
    assert [labels[keys.ROUTE] for labels in pods.values()] == ["false"] * 3
    for (kind, name), each in objects.items():
        if kind in ("Deployment", "PodDisruptionBudget", "Service"):
            selector = each["spec"]["selector"].get("matchLabels", each["spec"]["selector"])
            selected = [owner for owner, labels in pods.items() if selector.items() <= labels.items()]
            assert selected == [name.removesuffix("-metrics")]


@pytest.mark.parametrize("timeout", [["--scheduler-timeout", "90s"], ["--scheduler-timeout=90s"]])
def test_it_judges_liveness_by_the_controllers_flags_and_policy(timeout):
    extra = ["--tolerance", 2, *timeout, "--dry-run", "--require-heartbeat"]
    objects = chart_with(extraArgs=extra, router={"groups": ["g"], **ISSUED})
    ours, controllers = flags(objects, router, ROUTER), flags(objects, run, "node-shuffler")
    shared = {"scheduler_timeout": 90, "require_heartbeat": True, "config": controllers["config"]}
    assert shared.items() <= ours.items()
    assert shared.items() <= controllers.items()
    assert pod(objects, "node-shuffler")["spec"]["volumes"][0] in pod(objects)["spec"]["volumes"]


def test_with_cert_manager_no_key_is_rendered_and_the_issuers_lead_to_the_mounted_secret():
    objects = chart_with(router={"groups": ["g"], **ISSUED})
    assert "Secret" not in {kind for kind, _ in objects}
    assert "caBundle" not in objects[CONFIGURATION]["webhooks"][0]["clientConfig"]
    injected = objects[CONFIGURATION]["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
    serving = objects["Certificate", injected.removeprefix("node-shuffler/")]["spec"]
    assert pod(objects)["spec"]["volumes"][1]["secret"]["secretName"] == serving["secretName"]
    assert serving["dnsNames"] == [f"{ROUTER}.node-shuffler.svc"]
    authority = objects["Certificate", f"{ROUTER}-ca"]["spec"]
    assert (
        objects["Issuer", serving["issuerRef"]["name"]]["spec"]["ca"]["secretName"] == authority["secretName"]
    )
    assert objects["Issuer", authority["issuerRef"]["name"]]["spec"] == {"selfSigned": {}}

    issuer = {"kind": "ClusterIssuer", "name": "ours"}
    objects = chart_with(router={"groups": ["g"], "certManager": {"enabled": True, "issuerRef": issuer}})
    assert [o["spec"]["issuerRef"] for o in objects.values() if "cert-manager" in o["apiVersion"]] == [issuer]


def with_component(directory, **fields):
    component = os.path.relpath(MANIFESTS / "components" / "router", directory.resolve())
    return kustomize(overlay(directory, "base", components=[component], **fields))


def test_the_component_is_the_charts_router_in_the_overlays_namespace(tmp_path):
    built = with_component(tmp_path, namespace="platform")
    rendered = chart_with(namespace="platform", router={"groups": ["shards", "default-scheduler"], **ISSUED})
    for objects in (built, rendered):
        for webhook in objects[CONFIGURATION]["webhooks"]:
            assert webhook["matchConditions"].pop(0)["name"] == "names-a-group"
    assert routers(built) == routers(rendered), "run `make manifests`"


def test_the_component_routes_just_the_groups_in_the_documented_patch(cluster, namespaces, tmp_path):
    def is_called(name):
        return (
            "failed calling webhook"
            in cluster.request("POST", f"{PODS}?dryRun=All", json=pod_body("p", name, 1)).text
        )

    manual = (ROOT / "docs" / "install.md").read_text()
    (example,) = re.findall(r"```yaml\n(resources: .*\ncomponents:[^`]*)```", manual)
    for groups in (["a", "b"], ["a", "default-scheduler"]):
        patches = yaml.safe_load(example.replace('["shards"]', json.dumps(groups)))["patches"]
        configuration = with_component(tmp_path, patches=patches)[CONFIGURATION]
        for webhook in configuration["webhooks"]:
            webhook["failurePolicy"] = "Fail"  # Its Service does not exist, so each call shows as a refusal.
        cluster.kubectl("apply", "--filename=-", stdin=json.dumps(configuration))
        eventually_equal(lambda: list(filter(is_called, ["a", "b", "shards", "default-scheduler"])), groups)
    cluster.kubectl("delete", *CONFIGURATION)
    eventually_equal(lambda: is_called("a"), False)
