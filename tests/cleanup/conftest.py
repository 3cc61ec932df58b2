import pytest

from freeze_tool.cleanup.run import clean
from tests.cleanup.support import CASES, real_tree


@pytest.fixture(scope="session")
def outcomes():
    """For each file of cases: its text before and after, its rewrites and what was left."""
    found = {}
    for version, folios in (("6.1", False), ("6.12", True)):
        files = {
            f"lib/cases/{path.name}": path.read_text()
            for path in CASES.iterdir()
            if (path.name == "folios.c") == folios
        }
        result = clean(real_tree(version, files), ["lib/cases"])
        for path, text in files.items():
            found[path.removeprefix("lib/cases/")] = (
                text,
                result.changes.get(path, text),
                [rewrite for rewrite in result.rewrites if rewrite.path == path],
                [left for left in result.left if left.path == path],
            )
    return found
