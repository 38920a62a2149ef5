"""The snapshot cases pass on the committed baselines of the examples."""

import pytest

from support.plugins import BASELINES, EXAMPLES

pytestmark = pytest.mark.host

CASE_IDS_BY_EXAMPLE = {
    "focus": ("ui/aria-snapshot", "ui/model-snapshot"),
    "badges": ("ui/aria-snapshot", "ui/model-snapshot"),
    "dial": ("ui/model-snapshot",),
}


@pytest.mark.parametrize(("example", "case_ids"), CASE_IDS_BY_EXAMPLE.items(), ids=CASE_IDS_BY_EXAMPLE)
@pytest.mark.exhaustive
def test_an_example_matches_its_baselines(gate, example, case_ids):
    assert (EXAMPLES / example / BASELINES).is_dir()
    result = gate(EXAMPLES / example, *case_ids)
    assert result.outcomes == dict.fromkeys(case_ids, "pass")
