"""Labels, annotations and a digest reach the chart's pods, and the notes say what the values made."""

import pytest

from tests.manifests.rendering import CHART, RefusedError, chart, chart_with, helm

DIGEST = "sha256:" + "0" * 64


def test_labels_annotations_and_the_digest_reach_each_pod_as_text_and_change_no_selector():
    labels = {"team": "all", "number": "1e3", "example.com/on": "true", "empty": ""}
    annotations = {"example.com/note": '{{ .Values }} "a": <b> #c\n---\né', "port": "010"}
    objects = chart_with(
        image={"repository": "example.com/shuffler", "digest": DIGEST},
        podLabels=labels | {"removed": None},
        podAnnotations=annotations,
        router={"podLabels": {"team": "router"}},
        groups={
            "a": {"members": 2, "podLabels": {"team": ""}, "podAnnotations": {"port": "10259"}},
            "b": {"members": 1, "image": f"example.com/kube-scheduler@{DIGEST}"},
        },
    )
    ours = f"example.com/shuffler@{DIGEST}"
    for name, team, port, image in [
        ("node-shuffler", "all", "010", ours),
        ("node-shuffler-router", "router", "010", ours),
        ("kube-scheduler-a-2", "", "10259", None),
        ("kube-scheduler-b", "all", "010", f"example.com/kube-scheduler@{DIGEST}"),
    ]:
        spec = objects["Deployment", name]["spec"]
        selector, pod = spec["selector"]["matchLabels"], spec["template"]
        assert selector.keys() <= {"app.kubernetes.io/name", "app.kubernetes.io/instance"}
        assert pod["metadata"]["labels"] == labels | selector | {
            "team": team,
            "nodeshuffler.io/route": "false",
        }
        assert bool(pod["metadata"]["annotations"].pop("checksum/config", "")) == name.startswith("kube-")
        assert pod["metadata"]["annotations"] == annotations | {"port": port}
        (container,) = pod["spec"]["containers"]
        assert container["image"] == image if image else DIGEST not in container["image"]


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        (r"podLabels.app\.kubernetes\.io/name=x", "podLabels may not set app.kubernetes.io/name.*selects"),
        (r"podLabels.app\.kubernetes\.io/instance=x", "podLabels may not set .*instance.*selects"),
        ("groups.a.podLabels.pod-template-hash=x", "groups.a.podLabels may not set .*selects"),
        (r"router.podLabels.nodeshuffler\.io/route=x", "router.podLabels may not set .*waiting for a"),
        ("podAnnotations.checksum/config=x", "podAnnotations may not set checksum/config.*restarts"),
        ("podAnnotations.port=8080", "podAnnotations/port.*string"),
        ("podLabels.team=a b", "podLabels/team"),
        ("podLabels.a b=c", "'a b'"),
        ("image.digest=sha256:abc", "image/digest"),
    ],
)
def test_what_would_break_a_pod_or_its_selection_is_refused_with_the_reason(value, complaint):
    with pytest.raises(RefusedError, match=f"(?s)Error.*{complaint}"):
        chart("--set=groups.a.members=1,router.certManager.enabled=true", f"--set={value}")


@pytest.mark.parametrize(
    ("values", "said", "unsaid"),
    [
        (
            "replicas=0",
            [
                "is a placeholder",
                "no controller runs",
                "not checked",
                "runs no scheduler",
                "-n platform rollout",
            ],
            ["router", "is missing"],
        ),
        (
            f"namespace=ops,image.repository=example.com/x,image.digest={DIGEST},router.groups={{g}}",
            ["-n ops rollout status deployment/node-shuffler-router", "serves g.", "tag has no effect"],
            ["WARNING", "platform"],
        ),
        (
            "groups.a.members=2,groups.b.members=1,groups.b.group=default-scheduler,groups.b.namespace=x",
            ["`schedulerName: a`", "outside kube-system and platform", "-n x rollout status deployment/kube"],
            ["No router", "runs no", "schedulerName: b"],
        ),
        (
            "groups.a.members=2,groups.b.members=2,groups.b.group=default-scheduler,router.enabled=false",
            ["the first member gets them all", "stay with the cluster's own"],
            ["node-shuffler-router", "It takes pods that name no"],
        ),
        ("router.enabled=true", ["checks the binds of every", "deployment/node-shuffler-router"], ["serves"]),
        (
            "router.groups={g,default-scheduler},router.replicas=0",
            ["only one scheduler of each group can bind", "router.firstMembers.NAME=default-scheduler"],
            ["checks the binds"],
        ),
    ],
    ids=["no group", "only a router", "groups", "groups without a router", "the binder alone", "unguarded"],
)
def test_the_notes_follow_the_values(values, said, unsaid):
    flags = "--dry-run=client", "--namespace=platform", "--set=router.certManager.enabled=true"
    notes = helm("install", "shuffler", CHART, *flags, f"--set={values}").partition("\nNOTES:\n")[2]
    assert [each for each in said + unsaid if each in notes] == said, notes
