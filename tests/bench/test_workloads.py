import random

import pytest

from freeze_tool.bench.workloads import EXTENT, Suite, user_corpus, workload
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support.errors import FreezeError

PAGE = 4096


def workloads(corpus, callers, levels):
    return [workload(corpus, shape, levels) for shape in Suite.of(load_recipe()).choose(callers)]


def test_a_large_corpus_is_sampled_from_end_to_end(tmp_path):
    for number in range(4):
        (tmp_path / f"part {number}").write_bytes(bytes([number]) * 2 * EXTENT)
    assert user_corpus(tmp_path, 4 * EXTENT)[::EXTENT] == bytes(range(4))
    assert len(user_corpus(tmp_path / "part 1", 99 * EXTENT)) == 2 * EXTENT


def test_small_files_are_joined_and_too_little_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(b"a" * (EXTENT - 1))
    with pytest.raises(FreezeError, match="holds only 131,071 bytes"):
        user_corpus(tmp_path, EXTENT)
    (tmp_path / "b").write_bytes(b"bb")
    assert user_corpus(tmp_path, 8 * EXTENT) == b"a" * (EXTENT - 1) + b"b"


def test_the_shapes_are_the_callers():
    corpus = bytes(random.Random(0).choices(range(1, 256), k=2 * EXTENT))
    btrfs, *zram, boot = workloads(corpus, [], [])
    assert (btrfs.unit, btrfs.piece, btrfs.units, boot.units) == (EXTENT, PAGE, 2, 1)
    assert [round(each.data.count(0) / len(each.data), 1) for each in zram] == [1.0, 0.7, 0.0]
    assert all(each.unit == PAGE and any(each.data) for each in zram)
    assert [each.levels for each in workloads(corpus, ["boot"], [7])] == [[7]]
