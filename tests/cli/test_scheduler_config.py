"""`shuffler scheduler-config` prints objects that the API server takes, and refuses what it would not."""

import json

import pytest
import yaml
from click.testing import CliRunner

from shuffler.cli import main
from tests.support.cluster import SCHEDULERS
from tests.support.waiting import eventually


def invoke(*arguments):
    return CliRunner().invoke(main, ["scheduler-config", *arguments])


def printed(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def by_kind(text):
    return {each["kind"]: each for each in yaml.safe_load_all(text)}


def test_only_config_prints_the_file_that_the_pods_mount_and_its_lease_is_the_heartbeat():
    objects = by_kind(printed("batch", "--namespace=scheduling", "--image=example.com/scheduler:v1"))
    config = printed("batch", "--namespace=scheduling", "--only=config")
    assert objects["ConfigMap"]["data"] == {"config.yaml": config}

    election = yaml.safe_load(config)["leaderElection"]
    assert election["resourceNamespace"] == "scheduling"
    lease = {"namespace": "scheduling", "name": election["resourceName"]}
    assert objects["Scheduler"]["spec"] == {"lease": lease, "labelNodes": True}

    pod = objects["Deployment"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert container["image"] == "example.com/scheduler:v1"
    assert f"--config={container['volumeMounts'][0]['mountPath']}/config.yaml" in container["command"]
    assert pod["volumes"][0]["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
    assert pod["serviceAccountName"] == objects["ServiceAccount"]["metadata"]["name"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["default-scheduler"], "DaemonSet pods"),
        *(([name], "label value") for name in ("", "Batch", "a_b", "a..b", "a-", "a\n", "é", "x" * 64)),
        *((["a", f"--namespace={name}"], "namespace") for name in ("", "a.b", "x" * 64)),
        *((["a", f"--image={image}"], "image") for image in ("", "two words")),
        (["a", "--only=rbac"], "config"),
    ],
)
def test_bad_input_is_refused_in_one_line_and_nothing_is_printed(arguments, cause):
    result = invoke(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert cause in line


def test_the_api_server_takes_the_longest_name_and_those_that_yaml_could_misread(cluster):
    names = ["x" * 63, "a.b", "y", "no", "null", "123", "1e3", "0o7", "089"]
    text = "---\n".join(printed(name) for name in names)
    created = json.loads(
        cluster.kubectl("apply", "--dry-run=server", "--output=json", "--filename=-", stdin=text)
    )
    assert [each["metadata"]["name"] for each in created["items"] if each["kind"] == "Scheduler"] == names


def test_its_pods_meet_the_restricted_pod_security_standard(cluster):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"generateName": "restricted-", "labels": labels}
    namespace = cluster.create("/api/v1/namespaces", {"metadata": metadata})["metadata"]["name"]
    spec = by_kind(printed("batch"))["Deployment"]["spec"]["template"]["spec"]

    def try_to_create(spec):
        pod = {"metadata": {"name": "scheduler"}, "spec": spec}
        return cluster.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", json=pod)

    eventually(lambda: "violates PodSecurity" in try_to_create({**spec, "securityContext": {}}).text)
    response = try_to_create(spec)
    assert response.ok, response.text


@pytest.fixture
def applied(cluster):
    text = printed("batch", "--namespace=default")
    cluster.kubectl("apply", "--filename=-", stdin=text)
    yield text
    cluster.kubectl("delete", "--filename=-", "--wait=false", stdin=text)


def test_it_may_renew_its_own_lease_but_not_another_partitions_nor_take_nodes(cluster, applied):
    def may(verb, resource, name="", group=""):
        asked = {"verb": verb, "group": group, "resource": resource, "name": name, "namespace": "default"}
        spec = {"user": "system:serviceaccount:default:kube-scheduler-batch", "resourceAttributes": asked}
        review = cluster.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        return review["status"]["allowed"]

    eventually(lambda: may("update", "leases", "kube-scheduler-batch", "coordination.k8s.io"))
    eventually(lambda: may("list", "nodes") and may("update", "persistentvolumeclaims"))
    assert not may("update", "leases", "kube-scheduler-web", "coordination.k8s.io")
    assert not may("patch", "nodes")
    assert not may("patch", "schedulers", "batch", "scheduling.godel.kubewharf.io")
    assert not may("get", "secrets")


def test_applying_again_keeps_a_weight_that_was_patched_in(cluster, applied):
    cluster.patch(f"{SCHEDULERS}/batch", {"spec": {"weight": 3}})
    cluster.kubectl("apply", "--filename=-", stdin=applied)
    assert cluster.get(f"{SCHEDULERS}/batch")["spec"]["weight"] == 3
