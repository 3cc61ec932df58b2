import subprocess

from freeze_tool.libraries.program import program_of
from freeze_tool.verify import guest


def test_frames_are_counted_once_wherever_they_lie(tmp_path):
    data = bytearray(3 << 20)
    for at in (0, (1 << 20) - 2, (2 << 20) - 4, (3 << 20) - 4):
        data[at : at + 4] = b"\x28\xb5\x2f\xfd"
    (tmp_path / "disk").write_bytes(data)
    assert guest.occurrences(tmp_path / "disk", b"\x28\xb5\x2f\xfd") == 4


def test_the_initramfs_is_a_real_cpio_archive():
    archive = guest.make_initramfs({"init": b"odd", "plan": b"steps"}, program_of("zstd"))
    script = "zstd -d | cpio -i --to-stdout plan"
    assert subprocess.check_output(["sh", "-c", script], input=archive) == b"steps"
