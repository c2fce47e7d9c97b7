"""The manifests as the tools that users run would render them."""

import subprocess
from pathlib import Path

import yaml

from shuffler.sandbox import conda_program, kubernetes_binaries

ROOT = Path(__file__).parents[2]
MANIFESTS = ROOT / "manifests"


def helm(*arguments):
    return _run(conda_program("kubernetes-helm", "helm"), *arguments)


def chart(*flags):
    return _objects(helm("template", MANIFESTS / "chart", *flags))


def kustomize(folder=""):
    return _objects(_run(kubernetes_binaries().kubectl, "kustomize", MANIFESTS / folder))


def _run(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def _objects(text):
    return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(text) if o}
