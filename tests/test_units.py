"""What users may type as a duration, a number of nodes or an address."""

import pytest

from shuffler.units import Address, NodeCount, format_duration, parse_duration


@pytest.mark.parametrize(("text", "seconds"), [("500ms", 0.5), ("1m30s", 90), ("1.5h", 5400), ("0", 0)])
def test_durations_are_written_as_in_kubernetes(text, seconds):
    assert parse_duration(text) == seconds
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["", "5", "-1s", "1 s", "2d", "s", "1s\n", "9" * 400 + "h"])
def test_anything_else_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "total", "nodes"), [("2%", 249, 4), ("2%", 49, 0), ("5", 1, 5), ("29%", 100, 29)]
)
def test_a_percentage_is_rounded_down(text, total, nodes):
    assert NodeCount.parse(text).of(total) == nodes


@pytest.mark.parametrize("text", ["", "%", "-1", "1.5", "two"])
def test_anything_else_is_no_number_of_nodes(text):
    with pytest.raises(ValueError, match="neither"):
        NodeCount.parse(text)


@pytest.mark.parametrize("text", ["127.0.0.1:8080", "[::1]:80", ":0", "localhost:1"])
def test_an_address_reads_back_as_it_was_written(text):
    assert str(Address.parse(text)) == text


@pytest.mark.parametrize("text", ["8080", "host:", "host:70000", "::1:80", "a..b:80", "http://a:80"])
def test_anything_else_is_no_address(text):
    with pytest.raises(ValueError, match="not an address"):
        Address.parse(text)


@pytest.mark.parametrize("text", ["1000000", "2.5%"])
def test_a_number_of_nodes_reads_back_as_it_was_written(text):
    assert str(NodeCount.parse(text)) == text
