"""Why is my pod Pending?"""

import json

from playwright.sync_api import expect

from tests.support.cluster import SCHEDULERS
from tests.support.pods import MESSAGE, add_pod, fill
from tests.support.waiting import eventually_equal
from tests.ui.reading import looks, rows, search, square, squares


def test_waiting_pods_are_counted_found_and_explained_without_a_group_and_then_with_loans(
    cluster, serve, shuffler, page
):
    for name in "ab":
        cluster.add_scheduler(name)
        cluster.add_node(f"of-{name}", owner=name)
    fill(cluster, "of-a")
    add_pod(cluster, "web", "a")
    add_pod(cluster, "huge", "a", 100)
    add_pod(cluster, "stray", "nobody", marked=False)
    page.goto(serve())
    conclusion = page.locator("#detail .conclusion")

    def explained(pod):
        return json.loads(shuffler("explain", f"pod/default/{pod}", "-o", "json").stdout)["conclusion"]

    stray = ("nobody\nno Scheduler has this name", "1", "0")
    eventually_equal(lambda: rows(page, "#waiting", 0, 1, 2), [("a", "2", "2"), stray])
    expect(page.locator("#status")).to_contain_text("3 pods pending, 2 unschedulable")
    expect(page.locator("#groups")).to_be_hidden()
    search(page, "pod/on-of-a")
    expect(conclusion).to_have_text("It is bound to of-a.")
    page.keyboard.press("Escape")
    search(page, "WE")
    expect(conclusion).to_contain_text("A group would help")
    expect(conclusion).to_have_text(explained("web"))
    expect(page.locator("#detail")).to_contain_text(MESSAGE)

    for name in "ab":
        cluster.patch(f"{SCHEDULERS}/{name}", {"spec": {"group": "a"}})
    expect(conclusion).to_contain_text("of-b has just been lent to a")
    page.keyboard.press("Escape")
    eventually_equal(lambda: rows(page, "#loans", 0, 1, 2, 3), [("of-b", "b", "a", "default/web")])
    assert rows(page, "#members", 0, 2, 3) == [("a", "0", "1"), ("b", "1", "0")]
    expect(page.locator("#waiting")).to_contain_text("1 fitting nowhere")
    page.locator("#waiting").get_by_role("link", name="default/huge").click()
    expect(conclusion).to_have_text(explained("huge"))
    expect(page.locator("#detail")).to_contain_text("it has too little cpu")
    page.keyboard.press("Escape")

    eventually_equal(lambda: looks(page, "b"), ["lent"])
    squares(page, "b").click(position=square(0))
    expect(page.locator("#cursor")).to_have_text("of-b: lent to a")
    expect(page.locator("#detail")).to_contain_text("from b, for pod default/web, until")
