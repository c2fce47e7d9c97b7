"""JSON that is nested more deeply than Python can recurse."""

import msgspec
import pytest

from shuffler.kube.decoding import decode


class Known(msgspec.Struct):
    before: str
    after: list[str]


DECODER = msgspec.json.Decoder(Known)
TEXTS = ["", "}]", "[{" * 200, '"', "\\", '\\"}', "\n\u00e9"]


def document(text, opening='{"a":', closing="}", depth=10_000):
    quoted = msgspec.json.encode(text).decode()
    deep = opening * depth + quoted + closing * depth
    return f'{{"before":{quoted},"one":{deep},"two":{deep},"after":[{quoted}]}}'.encode()


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
@pytest.mark.parametrize("brackets", [('{"a":', "}"), ("[", "]"), ('{"]\\"":[],"\\\\":', "}")])
def test_what_lies_around_a_deep_value_is_read_whatever_its_strings_hold(text, brackets):
    data = document(text, *brackets)
    assert decode(DECODER, data) == decode(DECODER, msgspec.Raw(data)) == Known(text, [text])


@pytest.mark.parametrize(
    "data",
    [document("x")[:55_000], document("x")[:-3], document("x") + b"}", document("x", depth=100_000)],
    ids=["cut in the depths", "cut in a string", "closed twice", "deeper than the API server allows"],
)
def test_what_no_api_server_sends_is_a_decode_error(data):
    with pytest.raises(msgspec.DecodeError):
        decode(DECODER, data)
