"""The reference pages say what the flags, metrics and CRDs really are, and every link leads somewhere."""

import re
from pathlib import Path

import pytest
import yaml

from maintainer import EnqueueReason
from shuffler.admission.binder.metrics import BinderMetrics
from shuffler.admission.binder.verdict import Result
from shuffler.admission.router.metrics import RouterMetrics
from shuffler.api import keys
from shuffler.cli import load_command, main
from shuffler.policy.schema import PolicyFile
from shuffler.settings import DEFAULT_TOLERANCE
from tests.reporting.groups import start_group
from tests.simulation.world import simulated
from tests.support.commands import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def entries(page, heading):
    """The names that open each item of the lists under a heading, with the note that follows each.

    In "- `a`, `b` (gauge; `label`), `c`: meaning", the note of a and b is "gauge", and c has none.
    """
    text = (ROOT / "docs" / page).read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]
    found = {}
    for item in re.findall(r"^- (.*)", re.sub(r"\]\(.*?\)", "]", text), re.MULTILINE):
        for names, note in re.findall(r"((?:`[^`]+`(?:, )?)+)(?: \(([^;)]*).*?\))?", item.partition(": ")[0]):
            found |= dict.fromkeys(re.findall("`(.+?)`", names), note)
    return found


def fields(crd, part):
    schema = yaml.safe_load((ROOT / "crds" / crd).read_text())["spec"]["versions"][0]["schema"]
    return {f"{part}.{name}" for name in schema["openAPIV3Schema"]["properties"][part]["properties"]}


def test_every_command_is_listed():
    assert {name.split()[1] for name in entries("configuration.md", "Commands")} == set(main.commands)


@pytest.mark.parametrize("name", ["run", "router"])
def test_the_listed_flags_of_a_server_have_their_defaults(name):
    listed = entries("configuration.md", f"`shuffler {name}`")
    defaults = {
        option.opts[0]: ("on" if parse(name, [])[option.name] else "off")
        if option.is_flag
        else f"`{option.default}`"
        for option in load_command(name).params
    }
    defaults["--tolerance"] = f"`{DEFAULT_TOLERANCE}`"  # The flag has none, or it would hide the policy's.
    assert listed
    assert listed == {flag: defaults.get(flag) for flag in listed}


def test_every_flag_explains_itself():
    options = [option for name in main.commands for option in load_command(name).params]
    assert [each.opts for each in options if each.param_type_name == "option" and not each.help] == []


@simulated()
async def test_the_metrics_are_listed_with_their_types(world):
    await start_group(world)
    metrics = world.leader().shuffler.metrics
    router = RouterMetrics()
    BinderMetrics(router.registry)
    for heading, registry in (
        ("The controller's metrics", metrics.registry),
        ("The router's metrics", router.registry),
    ):
        served = {
            family.name + "_total" * (family.type == "counter"): family.type
            for family in registry.collect()
            if not family.name.startswith("process_")
        }
        assert entries("metrics.md", heading) == served


def test_the_fields_of_a_scheduler_and_the_policy_file_are_listed():
    assert set(entries("configuration.md", "The Scheduler object")) == fields("scheduler.yaml", "spec")
    assert {*entries("policy.md", "The policy file"), "apiVersion", "kind"} == set(
        PolicyFile.__struct_encode_fields__
    )


def test_the_keys_on_a_node_and_the_reasons_are_listed():
    written = *keys.WRITTEN_ANNOTATIONS, *keys.ANSWERS, *keys.LABELS
    assert set(entries("configuration.md", "Keys on a node")) == {*written, keys.PIN}
    assert set(entries("configuration.md", "Reasons for a move")) == set(EnqueueReason)


def test_every_result_of_a_bind_is_explained():
    text = "".join((ROOT / "docs" / page).read_text() for page in ("binder.md", "metrics.md"))
    assert [result for result in Result if f"`{result}`" not in text] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}, path


def test_the_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
