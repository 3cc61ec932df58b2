"""`freeze verify` and `freeze bench` as the command, with real builds of Linux 6.12."""

import shutil

import pytest

from freeze_tool.kbuild.view import workspace
from freeze_tool.support import cache
from tests.bisect.histories import Graph, code, repository
from tests.support import inputs
from tests.support.run import freeze, git

pytestmark = pytest.mark.matrix

BIG_FRAME = (
    "lib/decompress/zstd_ddict.c",
    "int ZSTD_roomy(int a, int b);\n"
    "int ZSTD_roomy(int a, int b) { volatile char room[4096]; room[a] = 1; return room[b]; }\n",
)
_HASH = "const size_t hs0 = ZSTD_hashPtr(ip, hBitsS, mls);"
SLOW = (
    "lib/compress/zstd_double_fast.c",
    _HASH,
    f"{_HASH[:-1]} + ({{ volatile int spin; for (spin = 0; spin < 60; spin++) {{}} 0; }});",
)


@pytest.fixture(scope="module")
def kernel():
    path = inputs.kernel("6.12")
    yield path
    for view in workspace().glob(f"bisect-{cache.digest(str(path.resolve()))[:8]}-*"):
        shutil.rmtree(view)


@pytest.mark.parametrize(
    ("fault", "command"),
    [
        (BIG_FRAME, "verify --arch x86_64 --config builtin"),
        (SLOW, "bench --workload btrfs --levels 3 --size 1 --threshold 40"),
    ],
    ids=["verify", "bench"],
)
def test_a_judge_finds_its_fault(tmp_path, kernel, fault, command):
    graph = Graph()
    graph.chain("start", one=code(1), fault=fault, last=code(2))
    upstream = repository(tmp_path / "zstd.git", graph)
    words = ("--upstream", upstream, "--kernel", kernel, "--good", "start", "--bad", "last")
    done = freeze("bisect", *words, "--prefer=upstream", "--json", "--", "freeze", *command.split())
    assert done.code == 0, done.err[-3000:]
    assert done.json["first_bad"]["id"] == git(upstream, "rev-parse", "fault")
