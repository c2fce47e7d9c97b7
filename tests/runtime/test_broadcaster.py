"""A change has reached every subscriber when `emit` returns."""

import pytest

from shuffler.runtime.broadcaster import Broadcaster


def test_a_change_is_delivered_at_once_even_if_a_handler_emits_it():
    changes, heard = Broadcaster(), []

    def follow(number):
        changes.emit(str(number))
        heard.append("emitted")

    changes.subscribe(follow, int)
    changes.subscribe(heard.append, str, float)
    changes.emit(1)
    changes.emit(2.0)
    assert heard == ["1", "emitted", 2.0]


def test_a_handler_that_fails_raises_in_the_emitter_and_silences_nothing():
    changes, heard = Broadcaster(), []
    changes.subscribe(lambda change: heard.append(1 / change), int)
    with pytest.raises(ZeroDivisionError):
        changes.emit(0)
    changes.emit(2)
    assert heard == [0.5]
