"""Garbage in a loan annotation is no loan."""

import json
from datetime import UTC, datetime

import pytest

from shuffler.api import keys
from shuffler.api.loan import Loan
from shuffler.api.objects import Kind, Node
from tests.support.api import OWNER

FIELDS = {"home": "b", "pod": "ns/p", "since": "2026-01-01T00:00:00Z", "until": "2026-01-01T00:05:00Z"}
GARBAGE = {
    "empty": "",
    "null": "null",
    "a list": "[]",
    "cut short": json.dumps(FIELDS)[:-1],
    "deep": '{"more":' + "[" * 100_000,
    "half a character": json.dumps(FIELDS | {"home": "\ud800"}),
    **{f"no {key}": json.dumps({k: v for k, v in FIELDS.items() if k != key}) for key in FIELDS},
    **{f"a number for {key}": json.dumps(FIELDS | {key: 1}) for key in FIELDS},
    "an empty home": json.dumps(FIELDS | {"home": ""}),
    "a long home": json.dumps(FIELDS | {"home": "b" * 254}),
    "a long pod": json.dumps(FIELDS | {"pod": "p" * 318}),
    "no time zone": json.dumps(FIELDS | {"until": "2026-01-01T00:05:00"}),
    "no such day": json.dumps(FIELDS | {"until": "2026-02-30T00:00:00Z"}),
}


def read(text, owner="a", kind=Kind.NODE):
    return Loan.of(Node("n", annotations={keys.LOAN: text, **({OWNER: owner} if owner else {})}, kind=kind))


def test_a_loan_is_written_as_it_was_read_without_fields_that_we_do_not_know():
    loan = read(json.dumps(FIELDS | {"more": 1}))
    assert loan == Loan("b", "ns/p", *(datetime(2026, 1, 1, 0, minute, tzinfo=UTC) for minute in (0, 5)))
    assert json.loads(loan.encode()) == FIELDS


@pytest.mark.parametrize("case", GARBAGE)
def test_garbage_is_no_loan(case):
    assert read(GARBAGE[case]) is None


@pytest.mark.parametrize("fields", [{"owner": "b"}, {"owner": None}, {"kind": Kind.NM_NODE}])
def test_only_a_node_that_another_than_its_home_owns_is_lent(fields):
    assert read(json.dumps(FIELDS), **fields) is None
