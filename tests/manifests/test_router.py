"""The router's objects, from the chart and from the kustomize component."""

import json
import re

import pytest
import yaml

from shuffler.api import keys
from shuffler.cli.router import router
from shuffler.cli.run import run
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.units import Address
from testbed import webhooks
from tests.manifests.rendering import ROOT, chart, chart_with, with_router
from tests.support.commands import parse
from tests.support.pods import PODS
from tests.support.waiting import eventually_equal

ROUTER = "node-shuffler-router"
CONFIGURATION = ("MutatingWebhookConfiguration", webhooks.ROUTER)
BINDER = ("ValidatingWebhookConfiguration", webhooks.BINDER)
ISSUED = {"certManager": {"enabled": True}}


def pod(objects, name=ROUTER):
    return objects["Deployment", name]["spec"]["template"]


def routers(objects):
    return {
        (kind, name): each for (kind, name), each in objects.items() if ROUTER in name or name == BINDER[1]
    }


def flags(objects, command, name, ip="10.0.0.1"):
    written = pod(objects, name)["spec"]["containers"][0]["args"]
    word, *arguments = (each.replace("$(POD_IP)", ip) for each in written)
    assert word == command.name
    return parse(word, arguments)


@pytest.mark.parametrize(
    ("values", "first_members", "namespace"),
    [
        ({"groups": {"shards": {"members": 1}}}, {"shards": "shards"}, "node-shuffler"),
        ({"router": {"firstMembers": {"a": "default-scheduler"}}}, {"a": "default-scheduler"}, "kube-system"),
        (
            {
                "groups": {"a": {"members": 1, "group": "default-scheduler"}, "no": {"members": 1}},
                "router": {"groups": ["no", "1e3", "default-scheduler"], "firstMembers": {"b.c-8": "g"}},
            },
            {"a": "default-scheduler", "no": "no", "1e3": "1e3", "b.c-8": "g"},
            "ops",
        ),
    ],
)
def test_the_webhooks_are_those_that_the_admission_tests_use(values, first_members, namespace):
    objects = chart_with(namespace=namespace, **values)
    route, bind, evict = (
        {"service": {"name": ROUTER, "namespace": namespace, "path": p}}
        for p in ("/route", "/bind", "/evict")
    )
    routing = webhooks.router_configuration([*first_members.values()], route, namespace)
    assert objects[CONFIGURATION]["webhooks"] == routing["webhooks"]
    assert (
        objects[BINDER]["webhooks"] == webhooks.binder_configuration(first_members, bind, evict)["webhooks"]
    )


def test_it_can_be_turned_off_and_with_no_group_it_is_the_binder_alone():
    assert routers(chart_with(groups={"a": {"members": 1}}, router={"enabled": False})) == {}
    objects = chart("--set=router.enabled=true")
    assert (("Deployment", ROUTER) in objects, CONFIGURATION in objects) == (True, False)
    bind = {"service": {"name": ROUTER, "namespace": "node-shuffler", "path": "/bind"}}
    assert objects[BINDER]["webhooks"] == webhooks.binder_configuration({}, bind)["webhooks"]


def test_each_replica_advertises_its_own_address_and_keeps_its_key_off_the_disk():
    objects = chart_with(router={"enabled": True, "extraArgs": ["--leader-elect-lease-duration=30s"]})
    (container,) = pod(objects)["spec"]["containers"]
    (variable,) = container["env"]
    assert (variable["name"], variable["valueFrom"]["fieldRef"]["fieldPath"]) == ("POD_IP", "status.podIP")
    for ip in ("10.1.2.3", "fd00::7"):
        parsed = flags(objects, router, ROUTER, ip)
        assert parsed["advertise_address"] == Address(ip, parsed["address"].port)
    assert (parsed["cert_dir"], parsed["leader_elect_lease_duration"]) == (None, 30)
    assert container["volumeMounts"][1]["mountPath"] == "/tmp"
    assert pod(objects)["spec"]["volumes"][1]["emptyDir"]["medium"] == "Memory"
    assert objects["Secret", f"{ROUTER}-tls"].keys() == {"apiVersion", "kind", "metadata", "type"}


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
    extra = ["--tolerance", "2", *timeout, "--dry-run", "--require-heartbeat"]
    objects = chart_with(extraArgs=extra, router={"groups": ["g"], **ISSUED})
    ours, controllers = flags(objects, router, ROUTER), flags(objects, run, "node-shuffler")
    shared = {"scheduler_timeout": 90, "require_heartbeat": True, "config": controllers["config"]}
    assert shared.items() <= ours.items()
    assert shared.items() <= controllers.items()
    assert pod(objects, "node-shuffler")["spec"]["volumes"][0] in pod(objects)["spec"]["volumes"]


def test_with_cert_manager_no_key_is_rendered_and_the_issuers_lead_to_the_mounted_secret():
    objects = chart_with(router={"groups": ["g"], **ISSUED})
    assert [key for key in objects if key[0] == "Secret" or key[1].endswith("-tls")] == []
    assert objects[BINDER]["metadata"]["annotations"] == objects[CONFIGURATION]["metadata"]["annotations"]
    assert "caBundle" not in objects[CONFIGURATION]["webhooks"][0]["clientConfig"]
    injected = objects[CONFIGURATION]["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
    serving = objects["Certificate", injected.removeprefix("node-shuffler/")]["spec"]
    assert pod(objects)["spec"]["volumes"][1]["secret"]["secretName"] == serving["secretName"]
    mounted = pod(objects)["spec"]["containers"][0]["volumeMounts"][1]["mountPath"]
    assert str(flags(objects, router, ROUTER)["cert_dir"]) == mounted
    assert serving["dnsNames"] == [f"{ROUTER}.node-shuffler.svc"]
    authority = objects["Certificate", f"{ROUTER}-ca"]["spec"]
    assert (
        objects["Issuer", serving["issuerRef"]["name"]]["spec"]["ca"]["secretName"] == authority["secretName"]
    )
    assert objects["Issuer", authority["issuerRef"]["name"]]["spec"] == {"selfSigned": {}}

    issuer = {"kind": "ClusterIssuer", "name": "ours"}
    objects = chart_with(router={"groups": ["g"], "certManager": {"enabled": True, "issuerRef": issuer}})
    assert [o["spec"]["issuerRef"] for o in objects.values() if "cert-manager" in o["apiVersion"]] == [issuer]


@pytest.mark.parametrize(("components", "values"), [([], {}), (["cert-manager"], ISSUED)])
def test_the_component_is_the_charts_router_in_the_overlays_namespace(tmp_path, components, values):
    built = with_router(tmp_path, *components, namespace="platform")
    rendered = chart_with(namespace="platform", router={"groups": ["shards", "default-scheduler"], **values})
    for objects in (built, rendered):  # These are written differently. Other tests compare their effect.
        for webhook in objects[CONFIGURATION]["webhooks"] + objects[BINDER]["webhooks"]:
            assert webhook["matchConditions"].pop(0)["name"] in ("names-a-group", "caller")
    for kind in ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "FlowSchema"):
        built[kind, ROUTER]["metadata"].pop(
            "namespace", None
        )  # kustomize does not know that these have none.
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
        text = example.replace('["shards"]', '["a"]').replace("{}", json.dumps({"first": groups[1]}))
        patches = yaml.safe_load(text)["patches"]
        configuration = with_router(tmp_path, patches=patches)[CONFIGURATION]
        for webhook in configuration["webhooks"]:
            webhook["failurePolicy"] = "Fail"  # Its Service does not exist, so each call shows as a refusal.
        cluster.control_plane.apply(json.dumps(configuration))
        eventually_equal(lambda: list(filter(is_called, ["a", "b", "shards", "default-scheduler"])), groups)
    cluster.kubectl("delete", *CONFIGURATION)
    eventually_equal(lambda: is_called("a"), False)
