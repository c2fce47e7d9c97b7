"""The page, as an operator sees it in Chromium."""

import json
import re

from playwright.sync_api import expect

from shuffler.api import keys
from tests.support.cluster import SCHEDULERS, leases
from tests.support.pods import add_pod, fill
from tests.support.waiting import eventually_equal

MARKUP = '<img src=x onerror="alert(1)"><b>&amp;</b>'

PROGRAM = f"""
from shuffler import new_command
from shuffler import with_plugin
from shuffler.plugins import Refuse

class Picky:
    async def filter(self, node, scheduler):
        return scheduler.name == "a" or Refuse({MARKUP!r})

new_command(with_plugin("Picky", Picky))()
"""


def rows(page, selector, *columns):
    """Some columns of the table in `selector`, read at one instant.

    One script finds and reads the rows. A locator takes two steps, and the page may redraw between them.
    """
    read = "rows => [...document.querySelectorAll(rows)].map(row => [...row.cells].map(td => td.innerText))"
    table = page.evaluate(read, f"{selector} > table tbody tr")
    return [tuple(cells[column] for column in columns) for cells in table]


def tab_to(page, selector):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.locator(f"{selector}:focus").count():
            return
    raise AssertionError(f"Tab does not reach {selector}")


def test_rows_are_read_whole_while_their_table_is_redrawn(page):
    table = "<table><tr><td>a<td>4</table>"
    page.set_content(f"<div id=t>{table}</div><script>setInterval(() => t.innerHTML = '{table}')</script>")
    assert {row for _ in range(50) for row in rows(page, "#t", 0, 1)} == {("a", "4")}


def test_a_what_if_foretells_the_sizes_that_the_page_then_follows_without_a_reload(
    cluster, serve, page, console
):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(6, owner="a")
    cluster.add_nodes(6, owner="b")
    url, requested = serve(), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)
    eventually_equal(lambda: rows(page, "#partitions", 0, 3, 4), [("a", "6", "6"), ("b", "6", "6")])

    versions = cluster.resource_versions()
    page.get_by_label("Add schedulers").fill("c")
    page.get_by_role("button", name="Plan").click()
    expect(page.locator("#plan")).to_contain_text("Moves: 4, because c joins.")
    assert rows(page, "#plan > div", 0, 2, 3) == [("a", "6", "4"), ("b", "6", "4"), ("c", "0", "4")]
    assert cluster.resource_versions() == versions

    cluster.add_beating_scheduler("c")
    eventually_equal(lambda: rows(page, "#partitions", 0, 3, 4), [(name, "4", "4") for name in "abc"])
    expect(page.locator("#partitions tr").last).to_contain_text(re.compile(r"Active.*\d+ s ago"))
    expect(page.locator("#map .row")).to_have_text(["a · 4", "b · 4", "c · 4"])
    moved = [(node, "c") for node, owner in cluster.owners().items() if owner == "c"]
    eventually_equal(lambda: sorted(rows(page, "#decisions", 1, 3)), moved)
    assert requested.count(url) == 1
    assert all(each.startswith(url) for each in requested)

    page.get_by_role("button", name="Plan").click()
    expect(page.locator("#plan")).to_have_text("there is a scheduler c already")
    assert "400" in console.pop()


def test_a_trace_is_read_and_markup_from_plugins_and_annotations_stays_text(cluster, serve, page):
    cluster.add_schedulers("a", "b")
    cluster.add_node("fresh")
    cluster.add_node("stray", owner=MARKUP)
    cluster.add_node("marked", owner="a", annotations={keys.LAST_MOVE: json.dumps({"cause": MARKUP})})
    page.goto(serve(program=["-c", PROGRAM]))
    expect(page.locator("#partitions")).to_contain_text(MARKUP)
    expect(page.locator("#map")).to_contain_text(MARKUP)

    expect(page.locator("#decisions")).to_contain_text("fresh")
    cluster.delete_scheduler("b")  # A past decision still shows those who took part in it.
    eventually_equal(lambda: rows(page, "#partitions", 0), [(MARKUP,), ("a",)])
    page.locator("#decisions").get_by_role("button", name="fresh").click()
    expect(page.locator("#detail-title")).to_have_text("fresh moved to a")
    page.get_by_text("Trace", exact=True).click()
    assert rows(page, "#detail", 0, -3, -1) == [("a", "ok", "yes"), ("b", f"no: {MARKUP}", "no")]
    assert ("Picky", "filter", "b") in rows(page, "#detail details div", 0, 1, 2)
    expect(page.locator("img, b")).to_have_count(0)
    page.get_by_role("button", name="Close").click()

    page.get_by_label("Find a node").fill("MARK")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#detail dl")).to_contain_text(MARKUP)
    expect(page.locator("img, b")).to_have_count(0)


def test_the_keyboard_alone_reaches_the_search_the_what_if_the_map_and_the_decisions(cluster, serve, page):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(6)
    page.goto(serve())
    expect(page.locator("#decisions button")).to_have_count(6)
    expect(page.locator("#map .row")).to_have_text(["a · 3", "b · 3"])
    keyboard, detail = page.keyboard, page.locator("#detail")

    tab_to(page, "[name=q]")
    keyboard.type("node\n")
    expect(page.locator("#matches button")).to_have_count(6)
    tab_to(page, "#matches button")
    keyboard.press("Enter")
    expect(detail).to_contain_text("node-0000 stays with")
    keyboard.press("Escape")

    tab_to(page, "[name=weight]")
    keyboard.type("a=2\n")
    expect(page.locator("#plan")).to_contain_text("Moves: 1, because a gets weight 2.")

    tab_to(page, "canvas")
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        keyboard.press(key)
    second_of_b = [node for node, owner in cluster.owners().items() if owner == "b"][1]
    expect(detail).to_contain_text(f"{second_of_b} stays with b")
    keyboard.press("Escape")

    tab_to(page, "#decisions button")
    node = page.locator(":focus").inner_text()
    keyboard.press("Enter")
    expect(detail).to_contain_text("Cause:")
    cluster.add_node("late")  # The list is redrawn behind the dialog.
    expect(page.locator("#decisions button")).to_have_count(7)
    keyboard.press("Escape")
    expect(page.locator("#decisions button:focus")).to_have_text(node)


def test_a_standby_names_the_leader(cluster, serve, page):
    held = {"holderIdentity": "shuffler-7f9c", "leaseDurationSeconds": 3600}
    cluster.create(leases(), {"metadata": {"name": "node-shuffler"}, "spec": held})
    cluster.add_scheduler("a")
    cluster.add_nodes(2, owner="a")
    page.goto(serve())
    expect(page.locator("#status")).to_contain_text("standby. The leader is shuffler-7f9c.")
    assert rows(page, "#partitions", 0, 3) == [("a", "2")]


def test_the_map_tells_an_empty_label_from_none_and_draws_only_the_first_of_many_pools(cluster, serve, page):
    cluster.add_scheduler("a")
    cluster.add_node("missing", owner="a")
    cluster.add_node("empty", owner="a", labels={"rack": ""})
    for number in range(100):
        cluster.add_node(f"node-{number}", owner="a", labels={"rack": f"r{number}"})
    page.goto(serve("--spread-by=rack"))
    expect(page.locator("#more-pools")).to_have_text("These are the first 100 of 102 pools.")
    titles = page.locator("#map h3").all_inner_texts()
    assert (titles[:2], len(titles)) == (["Pool - · 1", 'Pool "" · 1'], 100)


def test_loans_and_pending_pods_show_only_with_a_group(cluster, serve, page):
    for name in "ab":
        cluster.add_scheduler(name)
        cluster.add_node(f"of-{name}", owner=name)
    fill(cluster, "of-a")
    add_pod(cluster, "p", "a")
    add_pod(cluster, "huge", "a", 100)
    page.goto(serve())
    eventually_equal(lambda: rows(page, "#partitions", 0, 3), [("a", "1"), ("b", "1")])
    expect(page.locator("#groups")).to_be_hidden()

    for name in "ab":
        cluster.patch(f"{SCHEDULERS}/{name}", {"spec": {"group": "a"}})
    eventually_equal(lambda: rows(page, "#loans", 0, 1, 2, 3), [("of-b", "b", "a", "default/p")])
    eventually_equal(lambda: rows(page, "#members", 0, 2, 3, 6), [("a", "0", "1", "1"), ("b", "1", "0", "0")])
    page.locator("#loans button").click()
    expect(page.locator("#detail")).to_contain_text("from b, for pod default/p, until")
