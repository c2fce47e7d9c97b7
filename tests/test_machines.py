"""The cache never goes back in time, and a reply never brings a deleted object back."""

import pytest

from shuffler import keys
from shuffler.machines import Machines
from shuffler.objects import Kind, Node


def node(version, owner="", uid="u1"):
    return Node("n", uid, str(version), annotations={keys.OWNER: owner})


@pytest.fixture
def machines():
    machines = Machines()
    machines.observe(Kind.NODE, node(8))
    return machines


def test_an_older_event_does_not_undo_a_write(machines):
    machines.overlay(Kind.NODE, node(10, "a"))
    machines.observe(Kind.NODE, node(9))
    assert machines.get("n").primary == node(10, "a")


def test_a_late_reply_does_not_undo_a_newer_event(machines):
    machines.observe(Kind.NODE, node(11, "b"))
    machines.overlay(Kind.NODE, node(10, "a"))
    assert machines.get("n").primary == node(11, "b")


def test_a_late_reply_touches_neither_a_deleted_node_nor_its_successor(machines):
    machines.forget(Kind.NODE, node(8))
    machines.overlay(Kind.NODE, node(10, "a"))
    assert machines.get("n") is None
    machines.observe(Kind.NODE, node(9, uid="u2"))
    machines.overlay(Kind.NODE, node(10, "a"))
    machines.forget(Kind.NODE, node(8))
    assert machines.get("n").primary == node(9, uid="u2")


def test_a_list_from_a_restored_etcd_wins_over_earlier_replies(machines):
    machines.overlay(Kind.NODE, node(10, "a"))
    machines.expect_list(Kind.NODE)
    machines.observe(Kind.NODE, node(5))
    assert machines.get("n").primary == node(5)


def test_a_status_update_is_no_change_but_its_version_is_kept(machines):
    assert not machines.observe(Kind.NODE, node(9))
    assert machines.get("n").primary.version == "9"


def test_a_cnr_alone_is_no_machine():
    machines = Machines()
    machines.observe(Kind.CNR, node(1, "a"))
    assert machines.get("n") is None
    assert not machines.disagreeing
