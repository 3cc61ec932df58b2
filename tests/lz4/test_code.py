"""What the generated files compile to."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from freeze_tool.check import harness
from freeze_tool.support.files import shipped, write_tree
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


def gcc(root, *words, quiet=True):
    headers = (root / "include", shipped("templates/linux/standin"), HARNESS)
    flags = ["-nostdinc", "-fno-strict-aliasing", *(f"-I{each}" for each in headers)]
    if quiet:
        flags.append("-w")
    argv = ["gcc", *flags, "-include", "linux/compiler.h", *words]
    return subprocess.run(argv, cwd=root / "lib/lz4", capture_output=True, text=True)


def symbols(made):
    listing = subprocess.run(["nm", "-P", made], capture_output=True, text=True, check=True).stdout
    return [line.split()[:2] for line in listing.splitlines()]


def test_the_stub_gets_two_decoders_and_no_compressor(generated, tmp_path):
    made = tmp_path / "stub.o"
    assert not gcc(generated, "-O1", "-DSTATIC=static", "-c", MODULES[2], "-o", made).returncode
    rows = symbols(made)
    assert [name for name, kind in rows if kind == "T"] == [
        "LZ4_decompress_fast",
        "LZ4_decompress_safe",
    ]
    assert not [name for name, _ in rows if "_compress" in name]


@pytest.mark.parametrize(
    ("module", "old", "new"),
    [
        (MODULES[0], "/ 8 + 4", "/ 8 + 3"),
        (MODULES[1], "262192", "262184"),
        (MODULES[2], "DECODESIZE_U64 4", "DECODESIZE_U64 3"),
    ],
)
def test_a_size_macro_that_is_too_small_does_not_compile(generated, tmp_path, module, old, new):
    root = shutil.copytree(generated, tmp_path / "copy")
    edit(root / "include/linux/lz4.h", old, new)
    assert "static assertion failed" in gcc(root, "-fsyntax-only", module).stderr


def test_under_gnu89_it_builds_with_its_hot_loops_inlined(generated, tmp_path):
    """As in Linux 5.10, whose UINT_MAX also has 64 bits in an #if."""
    (tmp_path / "old.h").write_text(
        "#include <linux/limits.h>\n#undef UINT_MAX\n#define UINT_MAX (~0U)\n"
    )
    flags = ("-std=gnu89", "-Werror=declaration-after-statement", "-include", tmp_path / "old.h")
    for module in MODULES:
        built = gcc(generated, *flags, "-c", module, "-o", tmp_path / "made.o", quiet=False)
        assert not built.returncode, built.stderr
        # Without optimisation, only a function that is forced inline has no symbol.
        hot = {"LZ4_count", "LZ4_wildCopy8", "LZ4_compress_generic", "LZ4_decompress_generic"}
        assert not hot & {name for name, _ in symbols(tmp_path / "made.o")}


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    port = tmp_path_factory.mktemp("port")
    shutil.copytree(inputs.kernel("6.12") / "lib/lz4", port / "lib/lz4")
    (port / "include/linux").mkdir(parents=True)
    shutil.copy(inputs.kernel("6.12") / "include/linux/lz4.h", port / "include/linux")
    for name in ("bitops.h", "init.h"):
        (port / "include/linux" / name).touch()
    return port


@pytest.fixture(scope="module")
def programs(port, generated, tmp_path_factory):
    """One caller, built with the port's header as an old module was, on each of the libraries."""
    folder = tmp_path_factory.mktemp("programs")
    host, caller = folder / "host.o", folder / "caller.o"
    subprocess.run(["gcc", "-c", "-ffunction-sections", HARNESS / "host.c", "-o", host], check=True)
    built = gcc(port, "-c", Path(__file__).with_name("exchange.c"), "-o", caller)
    assert not built.returncode, built.stderr
    for name, root, flags in (("old", port, FOR_THE_PORT), ("new", generated, [])):
        built = gcc(root, *flags, *MODULES, caller, host, "-Wl,--gc-sections", "-o", folder / name)
        assert not built.returncode, built.stderr
    plain = harness.text_sample(90_000) + harness.noise_sample(3000) + bytes(2000)
    (folder / "plain").write_bytes(plain)
    return folder


def run(programs, name, *words):
    return subprocess.run([f"./{name}", *words, "block"], cwd=programs).returncode


@pytest.mark.parametrize("level", range(17))
def test_an_old_module_keeps_its_workspace_its_ratio_and_its_format(programs, level):
    sizes = {}
    for writer, reader in (("old", "new"), ("new", "old")):
        assert run(programs, writer, "write", str(level)) == 0
        assert run(programs, reader, "read", "0") == 0
        sizes[writer] = (programs / "block").stat().st_size
    assert sizes["new"] <= 1.01 * sizes["old"]


def test_the_caller_notices_a_cut_block(programs):
    assert run(programs, "old", "write", "0") == 0
    (programs / "block").write_bytes((programs / "block").read_bytes()[:-1])
    assert run(programs, "new", "read", "0") == 1


def test_each_macro_and_type_of_the_port_keeps_its_value(generated, tmp_path):
    port = tmp_path / "port"
    header = (inputs.kernel("mainline") / "include/linux/lz4.h").read_text()
    write_tree(port, {"include/linux/lz4.h": header, "lib/lz4/Makefile": ""})
    values = re.findall(r"(?m)^#define (LZ4\w+)\s", header)
    assert "LZ4HC_MEM_COMPRESS" in values
    values += [f"sizeof(LZ4_stream{kind}_t)" for kind in ("", "HC", "Decode")]
    values += ["LZ4_COMPRESSBOUND(70000)", "LZ4_DECOMPRESS_INPLACE_MARGIN(70000)"]
    source = tmp_path / "values.c"
    source.write_text(f"#include <linux/lz4.h>\nlong values[] = {{ {', '.join(values)} }};\n")
    old, new = (gcc(root, "-S", source, "-o", "-") for root in (port, generated))
    assert not old.returncode and new.stdout == old.stdout, old.stderr + new.stderr


@pytest.mark.matrix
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
def test_upstreams_own_copy_overruns_the_margin(tmp_path):
    recipe = shutil.copytree(shipped("rules/lz4"), tmp_path / "recipe")
    shutil.copytree(shipped("templates/lz4"), recipe / "templates")
    decoder = recipe / "templates/kernel/lz4_decompress.c"
    edit(decoder, "COPY_AT_op copy_by_words", "COPY_AT_op upstream_wild_copy")
    outcome = lz4("check", "--rules", recipe, "--stage", "behaviour", expect=1)
    assert "in the case tight in place" in outcome.text


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("version", "more"), [("5.10", []), ("6.12", []), ("mainline", ["--boot"])]
)
def test_the_patch_builds_and_boots(tmp_path, version, more):
    tree, patch = ("--kernel", inputs.kernel(version)), tmp_path / "lz4.patch"
    lz4("import", *tree, "-o", patch)
    words = ("--library", "lz4", *tree, "--patch", patch, "--arch", "x86_64", *more)
    freeze("verify", *words, expect=0)
