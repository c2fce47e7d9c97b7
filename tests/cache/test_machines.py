"""The cache never goes back in time, and a reply never brings a deleted object back."""

import pytest

from shuffler.api import keys
from shuffler.api.objects import Kind, Node
from shuffler.cache.machines import Machines


def node(version, owner="", uid="u1", kind=Kind.NODE):
    return Node("n", uid, str(version), annotations={keys.OWNER: owner}, kind=kind)


@pytest.fixture
def machines():
    machines = Machines()
    machines.observe(node(8))
    return machines


def test_an_older_event_does_not_undo_a_write(machines):
    machines.overlay(node(10, "a"))
    machines.observe(node(9))
    assert machines.get("n").primary == node(10, "a")


def test_a_late_reply_does_not_undo_a_newer_event(machines):
    machines.observe(node(11, "b"))
    machines.overlay(node(10, "a"))
    assert machines.get("n").primary == node(11, "b")


def test_a_late_reply_touches_neither_a_deleted_node_nor_its_successor(machines):
    machines.forget(node(8))
    machines.overlay(node(10, "a"))
    assert machines.get("n") is None
    machines.observe(node(9, uid="u2"))
    machines.overlay(node(10, "a"))
    machines.forget(node(8))
    assert machines.get("n").primary == node(9, uid="u2")


def test_a_list_from_a_restored_etcd_wins_over_earlier_replies(machines):
    machines.overlay(node(10, "a"))
    machines.expect_list(Kind.NODE)
    machines.observe(node(5))
    assert machines.get("n").primary == node(5)


def test_a_status_update_is_no_change_but_its_version_is_kept(machines):
    assert not machines.observe(node(9))
    assert machines.get("n").primary.version == "9"


def test_a_cnr_alone_is_no_machine():
    machines = Machines()
    machines.observe(node(1, "a", kind=Kind.CNR))
    assert machines.get("n") is None
    assert not machines.disagreeing
