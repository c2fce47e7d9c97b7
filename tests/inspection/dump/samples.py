"""Objects as kubectl writes them, and `shuffler` run on files of them."""

import json

import yaml
from click.testing import CliRunner

from shuffler.cli import main
from tests.support.api import OWNER


def node(name, owner=None, *, labels=None, annotations=None):
    annotations = {"note": 'Zürich "[{" \\', **(annotations or {}), **({OWNER: owner} if owner else {})}
    metadata = {"annotations": annotations, "labels": labels or {}, "name": name}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata}


def scheduler(name, beat=None, **spec):
    return {
        "apiVersion": "scheduling.godel.kubewharf.io/v1alpha1",
        "kind": "Scheduler",
        "metadata": {"name": name},
        "spec": spec,
        "status": {"lastUpdateTime": beat} if beat else {},
    }


def listed(items, kind="List"):
    return {"apiVersion": "v1", "items": items, "kind": kind, "metadata": {"resourceVersion": ""}}


def as_json(document):
    return json.dumps(document, indent=4, ensure_ascii=False) + "\n"


def as_yaml(document):
    return yaml.safe_dump(document, allow_unicode=True)


def run_on(objects, *arguments, command=main):
    return CliRunner().invoke(command, [*arguments, "-f", "-"], input=as_json(listed(objects)))


def json_of(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def sizes(plan, field="target"):
    return {row["name"]: row[field] for row in plan["schedulers"] if row[field]}
