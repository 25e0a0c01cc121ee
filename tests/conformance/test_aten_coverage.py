from collections import Counter

import pytest
import torch

from stridecheck.conformance.programs.oracles import aten_coverage
from stridecheck.reference_impl.aten import MODELLED_BY, NOT_MODELLED
from stridecheck.reference_impl.registry import OPS
from stridecheck.reference_impl.versions import NEWEST, release_of

RELEASE = release_of(torch.__version__)
NAMED = {"align_to", "refine_names", "rename", "rename_"}


@pytest.mark.skipif(RELEASE > NEWEST, reason="a later torch may have other ops")
def test_the_table_lists_exactly_the_ops_that_torch_has():
    rows = aten_coverage.aliasing_ops()
    removed = NAMED if RELEASE >= (2, 13) else set()
    assert {row.aten for row in rows} == (MODELLED_BY.keys() | NOT_MODELLED.keys()) - removed
    counts = Counter(row.effect for row in rows if row.aten not in NAMED)
    assert counts == {"alias": 76, "inplace_view": 11}


def test_each_op_is_modelled_by_a_real_rule_or_excused_but_not_both():
    assert set(MODELLED_BY.values()) <= OPS.keys()
    assert not MODELLED_BY.keys() & NOT_MODELLED.keys()


def test_an_op_that_the_table_lacks_is_marked_new(monkeypatch):
    monkeypatch.delitem(MODELLED_BY, "unfold")
    status = {row.aten: row.status for row in aten_coverage.aliasing_ops()}
    assert (status["unfold"], status["view"], status["values"]) == (
        "new",
        "modelled",
        "not modelled",
    )
