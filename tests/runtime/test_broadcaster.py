"""Every subscriber hears the changes in one order, and no handler is re-entered."""

import pytest

from shuffler.runtime.broadcaster import Broadcaster


def test_a_change_that_a_handler_emits_waits_until_the_first_has_reached_everybody():
    changes, heard = Broadcaster(), []

    def first(change):
        if change == 1:
            changes.emit(2)
        heard.append(("first", change))

    changes.subscribe(first, int)
    changes.subscribe(lambda change: heard.append(("second", change)), int, str)
    changes.emit(1)
    changes.emit("other")
    assert heard == [("first", 1), ("second", 1), ("first", 2), ("second", 2), ("second", "other")]


def test_a_handler_that_fails_raises_in_the_emitter_and_silences_nothing():
    changes, heard = Broadcaster(), []
    changes.subscribe(lambda change: heard.append(1 / change), int)
    with pytest.raises(ZeroDivisionError):
        changes.emit(0)
    changes.emit(2)
    assert heard == [0.5]
