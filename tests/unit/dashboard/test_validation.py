import msgspec
import pytest

from kafkalite.dashboard.changes import NewRecord, NewTopic
from kafkalite.dashboard.znodes import TreeRequest
from kafkalite.web.validation import explain

RECORD = {"topic": "t", "value": ""}


@pytest.mark.parametrize(
    ("of", "body", "message"),
    [
        (NewRecord, RECORD | {"partition": -1}, "The value for partition must be at least 0."),
        (
            NewRecord,
            RECORD | {"partition": 1e30},
            "The value for partition must be a whole number.",
        ),
        (NewRecord, RECORD | {"format": "xml"}, "The value for format cannot be 'xml'."),
        (NewRecord, RECORD | {"headers": [["a"]]}, "The value for headers has the wrong form."),
        (NewTopic, {}, "The value for name is missing."),
        (NewTopic, {"name": ""}, "The value for name must not be empty."),
        (NewTopic, {"name": "x" * 1001}, "The value for name may have at most 1000 characters."),
        (
            NewTopic,
            {"name": "x", "partitions": 10**6},
            "The value for partitions must be at most 10000.",
        ),
        (TreeRequest, {"paths": ["a"]}, "The value for paths is not well formed."),
    ],
)
def test_a_refusal_names_the_field_and_the_rule(of, body, message):
    with pytest.raises(msgspec.ValidationError) as caught:
        msgspec.convert(body, of)
    assert explain(caught.value) == message
