"""What the generated files compile to."""

import shutil
import subprocess
from pathlib import Path

import pytest

from freeze_tool.check import harness
from freeze_tool.support.resources import shipped
from tests.lz4.conftest import lz4
from tests.support import inputs
from tests.support.run import edit, freeze

MODULES = ("lz4_compress.c", "lz4hc_compress.c", "lz4_decompress.c")
HARNESS = shipped("templates/linux/check")
# What the hand port takes from the kernel and the stand-in headers lack.
FOR_THE_PORT = [
    "-DCONFIG_64BIT",
    "-DBITS_PER_LONG=64",
    "-D__always_inline=inline",
    "-D__ffs=__builtin_ctzl",
    "-DBUILD_BUG_ON(x)=",
    "-Dmin(a,b)=((a)<(b)?(a):(b))",
]


def gcc(root, *words):
    headers = (root / "include", shipped("templates/linux/standin"), HARNESS)
    flags = ["-w", "-nostdinc", "-fno-strict-aliasing", *(f"-I{each}" for each in headers)]
    argv = ["gcc", *flags, "-include", "linux/compiler.h", *words]
    return subprocess.run(argv, cwd=root / "lib/lz4", capture_output=True, text=True)


def test_the_stub_gets_two_decoders_and_no_compressor(generated, tmp_path):
    made = tmp_path / "stub.o"
    assert not gcc(generated, "-O1", "-DSTATIC=static", "-c", MODULES[2], "-o", made).returncode
    listing = subprocess.run(["nm", "-P", made], capture_output=True, text=True, check=True).stdout
    rows = [line.split()[:2] for line in listing.splitlines()]
    assert [name for name, kind in rows if kind == "T"] == [
        "LZ4_decompress_fast",
        "LZ4_decompress_safe",
    ]
    assert not [name for name, _ in rows if "_compress" in name]


@pytest.mark.parametrize(
    ("module", "old", "new"),
    [
        (MODULES[0], "LZ4_MEMORY_USAGE) + 32", "LZ4_MEMORY_USAGE) + 24"),
        (MODULES[1], "262200 + 65584", "262200 + 65576"),
        (MODULES[2], "((size_t)32)", "((size_t)24)"),
    ],
)
def test_a_size_macro_that_is_too_small_does_not_compile(generated, tmp_path, module, old, new):
    root = shutil.copytree(generated, tmp_path / "copy")
    edit(root / "include/linux/lz4.h", old, new)
    assert "static assertion failed" in gcc(root, "-fsyntax-only", module).stderr


def test_the_port_and_the_import_read_each_others_blocks(generated, tmp_path):
    port = tmp_path / "port"
    shutil.copytree(inputs.kernel("6.12") / "lib/lz4", port / "lib/lz4")
    (port / "include/linux").mkdir(parents=True)
    shutil.copy(inputs.kernel("6.12") / "include/linux/lz4.h", port / "include/linux")
    for name in ("bitops.h", "init.h"):
        (port / "include/linux" / name).touch()
    host = tmp_path / "host.o"
    subprocess.run(["gcc", "-c", "-ffunction-sections", HARNESS / "host.c", "-o", host], check=True)
    main = (Path(__file__).with_name("exchange.c"), host, "-Wl,--gc-sections")
    for name, root, flags in (("old", port, FOR_THE_PORT), ("new", generated, [])):
        built = gcc(root, *flags, *MODULES, *main, "-o", tmp_path / name)
        assert not built.returncode, built.stderr
    (tmp_path / "plain").write_bytes(
        harness.text_sample(90_000) + harness.noise_sample(3000) + bytes(9000)
    )

    def run(*words):
        return subprocess.run([f"./{words[0]}", *words[1:], "block"], cwd=tmp_path).returncode

    for writer, reader in (("old", "new"), ("new", "old")):
        for level in ("0", "2", "3", "9", "10", "16"):
            assert (run(writer, "write", level), run(reader, "read", "0")) == (0, 0)
    (tmp_path / "block").write_bytes((tmp_path / "block").read_bytes()[:-1])
    assert run("new", "read", "0") == 1


def test_the_decoders_hold_under_the_sanitizers():
    assert "warning" not in lz4("check", "--tag", "v1.10.0", "--stage", "behaviour").text


@pytest.mark.matrix
@pytest.mark.parametrize("version", inputs.LZ4_RELEASES)
def test_each_release_passes_every_stage(version):
    lz4("check", "--tag", f"v{version}", "--strict")
    lz4("check", "--tag", f"v{version}", "--fuzz", "10")


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("old", "new", "case"),
    [
        ("(ip+length != iend) || (cpy > oend)", "ip+length != iend", "small output"),
        ("if (ip+length > iend) {", "if (0) {", "truncation"),
        ("checkOffset = (dictSize < (int)(64 KB))", "checkOffset = !dictSize", "damage"),
        ("LZ4_memmove(op, ip, length);", "LZ4_memcpy(op, ip, length);", "in place"),
        ("length = (size_t)(oend-op);", "", "partial"),
    ],
)
def test_a_fault_in_the_decoder_is_caught(tmp_path, old, new, case):
    shutil.copytree(inputs.lz4_release("1.10.0") / "lib", tmp_path / "lib")
    edit(tmp_path / "lib/lz4.c", old, new)
    words = ("--library", "lz4", "--upstream", tmp_path, "--stage", "behaviour")
    assert f"in the case {case}" in freeze("check", *words, expect=1).text


@pytest.mark.matrix
def test_upstreams_margin_is_too_small_for_its_decoder(tmp_path):
    recipe = shutil.copytree(shipped("rules/lz4"), tmp_path / "recipe")
    shutil.copytree(shipped("templates/lz4"), recipe / "templates")
    edit(recipe / "templates/kernel/lz4.h", "(34 + (size) / 255)", "(32 + (size) / 256)")
    outcome = lz4("check", "--rules", recipe, "--stage", "behaviour", expect=1)
    assert "in the case tight in place" in outcome.text


@pytest.mark.matrix
@pytest.mark.parametrize(("version", "more"), [("6.12", []), ("mainline", ["--boot"])])
def test_the_patch_builds_and_boots(tmp_path, version, more):
    tree, patch = ("--kernel", inputs.kernel(version)), tmp_path / "lz4.patch"
    lz4("import", *tree, "-o", patch)
    words = ("--library", "lz4", *tree, "--patch", patch, "--arch", "x86_64", *more)
    freeze("verify", *words, expect=0)
