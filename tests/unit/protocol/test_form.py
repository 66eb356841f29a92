import os

from kafkalite.broker.api import produce
from kafkalite.protocol import records, validation, varint


def test_the_form_under_test_is_the_one_asked_for():
    wanted = ".so" if os.environ.get("KL_COMPILE") == "1" else ".py"
    assert {module.__file__[-3:] for module in (produce, records, validation, varint)} == {wanted}
