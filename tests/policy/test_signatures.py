from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from journal.errors import InvalidInputError
from policy.signatures import Mode, Signature


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("shop.read.sales", ("shop", Mode.READ, "sales")),
        (" Shop.WRITE.Pay-Out\n", ("shop", Mode.WRITE, "pay-out")),
        ("my_crm2.workflow.leads.v2/eu", ("my_crm2", Mode.WORKFLOW, "leads.v2/eu")),
    ],
)
def test_a_signature_is_read_in_any_case(text, parts):
    assert Signature.parse(text) == Signature(*parts)
    assert str(Signature.parse(text)) == text.strip().lower()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "three parts"),
        ("shop.sales", "three parts"),
        ("2shop.read.sales", "the connector"),
        ("my shop.read.sales", "the connector"),
        ("shop.fetch.sales", "not 'fetch'"),
        ("shop.read.", "the name"),
        ("shop.read.größe", "the name"),
        ("shop.read.a/../b", "the name"),
        ("shop.read.a/_pending/b", "the name"),
        ("shop.read." + "a" * 191, "longer than 200"),
    ],
)
def test_a_malformed_signature_is_told_the_cause_and_the_form(text, cause):
    with pytest.raises(InvalidInputError, match=rf"{cause}.*connector\.mode\.name"):
        Signature.parse(text)


@given(st.lists(st.sampled_from(["a", "b1", ".", "..", "/", "\\", "_", "\0", "\n"]), max_size=6))
def test_a_name_is_refused_or_is_a_plain_path_under_its_folder(pieces):
    try:
        name = Signature.parse("shop.read.a" + "".join(pieces)).name
    except InvalidInputError:
        return

    assert str(PurePosixPath(name)) == name
    assert ".." not in name
    assert set(name).isdisjoint("\\\0\n")
