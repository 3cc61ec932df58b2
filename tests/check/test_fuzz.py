import re

from tests.check.planting import DECOMPRESS, check, findings, only, plant
from tests.support import inputs


def test_a_sound_release_survives(tmp_path):
    words = ("--stage=fuzz", "--fuzz=2", "--artifacts", tmp_path / "kept", "--json")
    (stage,) = check(inputs.release("1.5.7"), *words, expect=0).json["stages"]
    tried = re.findall(r"([\d,]+) inputs to (\w+)", stage["summary"])
    assert [name for number, name in tried if number != "0"] == ["round_trip", "decompress"]
    assert not (tmp_path / "kept").exists()


def test_a_crash_is_placed_and_its_input_kept_and_tried_again(zstd, tmp_path):
    """No seed starts with this byte, and no frame that the compressor writes."""
    old = "    int moreThan1Frame = 0;"
    overrun = "if (srcSize > 3 && *(const BYTE*)src == 0xA7) ((BYTE*)dst)[dstCapacity] = 0;"
    place = plant(zstd, DECOMPRESS, old, f"{old} {overrun}")
    kept = tmp_path / "kept here"
    finding = only(findings(zstd, "fuzz", "--fuzz=6", "--artifacts", kept), "memory", place)
    (reproducer,) = kept.iterdir()
    assert "heap-buffer-overflow" in finding["message"]
    assert str(reproducer) in finding["hint"]
    assert reproducer.read_bytes()[0] == 0xA7
    again = only(findings(zstd, "fuzz", "--fuzz=1", "--artifacts", kept), "memory", place)
    assert again["hint"] == finding["hint"]
