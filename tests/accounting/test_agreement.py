"""The accounting raises no alarm over any of the merge's own cases."""

import pytest

from freeze_tool.accounting.claims import Inputs
from freeze_tool.accounting.run import account
from freeze_tool.update.accounts import claim_of
from freeze_tool.update.options import SIDES, Options
from tests.merge.support import merge_files
from tests.merge.test_cases import CASES, read


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_no_alarm(path, side):
    case = read(path)
    base, tree, target = case["base"], case["kernel"], case["target"]
    result, report = merge_files(base, tree, target, prefer=side)
    claims = [claim_of(change, Options(prefer=side)) for change in report.changes]
    inputs = Inputs(base, tree, target, tree, result, claims)
    assert [finding.message for finding in account(inputs)] == []
