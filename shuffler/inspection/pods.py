"""One look at the pods, for whoever does not watch them."""

from shuffler.api.pods import PodDetails
from shuffler.api.selector import is_namespace_name, is_object_name
from shuffler.cache.pods import Pods
from shuffler.errors import InputError
from shuffler.inspection.survey import Source
from shuffler.inspection.what_if import require
from shuffler.kube.client import Client, named
from shuffler.kube.pods import POD_DETAILS, POD_SUMMARIES, UNBOUND
from shuffler.runtime.environment import in_batches


async def read_unbound_pods(client: Client) -> Pods:
    pods = Pods()
    async for pod in in_batches((await client.list(POD_SUMMARIES, UNBOUND)).items):
        pods.store(pod)
    return pods


async def read_pod(source: Source, namespace: str | None, name: str) -> PodDetails:
    if isinstance(source, list):  # Dumps have no context, so only several of one name need a namespace.
        if not (pods := [each for each in source if isinstance(each, PodDetails)]):
            raise InputError("there is no Pod in the files; add pods to the kinds that kubectl gets")
        return _among(pods, namespace, name)
    if not is_namespace_name(namespace := namespace or source.namespace):
        raise InputError(f"{namespace!r:.80} is not a namespace's name")
    within = POD_DETAILS.within(namespace)
    # By a list, since the controller, which asks this for its page, may not `get` pods.
    if is_object_name(name) and (found := (await source.list(within, named(name))).items):
        return found[0]
    return _among((await source.list(within, UNBOUND)).items, namespace, name)


def _among(pods: list[PodDetails], namespace: str | None, name: str) -> PodDetails:
    pods = [each for each in pods if namespace in (None, each.name.partition("/")[0])]
    names = [each.name.rpartition("/")[2] for each in pods]
    what = "pod" if namespace is None else f"pod in the namespace {namespace:.63} named"
    if names.count(require(what, name, names)) > 1:
        raise InputError(f"several namespaces have a pod {name!r:.80}; choose one with -n")
    return pods[names.index(name)]
