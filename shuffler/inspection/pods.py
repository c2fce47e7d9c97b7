"""One look at the pods, for whoever does not watch them."""

from collections.abc import Sequence

from shuffler.api.objects import ApiObject
from shuffler.api.pods import PodDetails
from shuffler.api.selector import is_namespace_name, is_object_name
from shuffler.cache.pods import Pods
from shuffler.errors import InputError
from shuffler.inspection.what_if import require
from shuffler.kube.client import Client, named
from shuffler.kube.pods import POD_DETAILS, POD_SUMMARIES, UNBOUND
from shuffler.runtime.environment import in_batches


async def read_unbound_pods(client: Client) -> Pods:
    pods = Pods()
    async for pod in in_batches((await client.list(POD_SUMMARIES, UNBOUND)).items):
        pods.store(pod)
    return pods


async def read_pod(client: Client, namespace: str, name: str) -> PodDetails:
    """By a list, since the controller, which asks this for its page, may not `get` pods."""
    if not is_namespace_name(namespace):
        raise InputError(f"{namespace!r:.80} is not a namespace's name")
    pods = POD_DETAILS.within(namespace)
    if is_object_name(name) and (found := (await client.list(pods, named(name))).items):
        return found[0]
    return _among((await client.list(pods, UNBOUND)).items, namespace, name)


def pod_in(objects: Sequence[ApiObject], namespace: str | None, name: str) -> PodDetails:
    """Of some dumps. They have no context, so a pod needs a namespace only if several have its name."""
    if not (pods := [each for each in objects if isinstance(each, PodDetails)]):
        raise InputError("there is no Pod in the files; add pods to the kinds that kubectl gets")
    if namespace is not None:
        return _among(pods, namespace, name)
    names = [each.name.partition("/")[2] for each in pods]
    if names.count(require("pod", name, names)) > 1:
        raise InputError(f"several namespaces have a pod {name!r:.80}; choose one with -n")
    return pods[names.index(name)]


def _among(pods: list[PodDetails], namespace: str, name: str) -> PodDetails:
    prefix = f"{namespace}/"
    names = {each.name.removeprefix(prefix): each for each in pods if each.name.startswith(prefix)}
    return names[require(f"pod in the namespace {namespace:.63} named", name, names)]
