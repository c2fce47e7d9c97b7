"""The binder makes an index for each spread after each change of a label, so none may linger."""

import weakref

from shuffler.admission.node_index import NodeIndex
from shuffler.api.selector import Match
from tests.admission.binder.values import N1, N2, ZONE


def test_an_index_answers_once_and_is_freed_with_its_last_reference():
    index, selectors = NodeIndex([N1, N2]), (((Match(ZONE, "In", (N1.labels[ZONE],)),),),)
    assert list(index.members(index.selected(selectors) & index.tolerated(()))) == [N1]
    size = index.size
    index.selected(selectors)
    assert index.size == size

    reference = weakref.ref(index)
    del index
    assert reference() is None
