import re

import pytest

from tests.check.planting import DECOMPRESS, check, findings, only, plant
from tests.support import inputs


@pytest.mark.matrix
def test_a_sound_release_survives(tmp_path):
    words = ("--stage=fuzz", "--fuzz=2", "--artifacts", tmp_path / "kept", "--json")
    (stage,) = check(inputs.release("1.5.7"), *words, expect=0).json["stages"]
    tried = re.findall(r"([\d,]+) inputs to (\w+)", stage["summary"])
    assert [name for number, name in tried if number != "0"] == ["round_trip", "decompress"]
    assert not (tmp_path / "kept").exists()


@pytest.mark.matrix
def test_a_crash_is_placed_and_its_input_kept(zstd, tmp_path):
    """Only one input crashes, and it is among the old reproducers, so that luck has no part."""
    old, data = "    int moreThan1Frame = 0;", b"needle!?"
    test = f"srcSize == 8 && MEM_readBE64(src) == 0x{data.hex()}ULL"
    place = plant(zstd, DECOMPRESS, old, f"{old} if ({test}) ((BYTE*)dst)[dstCapacity] = 0;")
    (kept := tmp_path / "kept here").mkdir()
    (kept / "decompress-old").write_bytes(data)
    finding = only(findings(zstd, "fuzz", "--fuzz=1", "--artifacts", kept), "memory", place)
    (reproducer,) = set(kept.iterdir()) - {kept / "decompress-old"}
    assert "heap-buffer-overflow" in finding["message"]
    assert str(reproducer) in finding["hint"]
    assert reproducer.read_bytes() == data
