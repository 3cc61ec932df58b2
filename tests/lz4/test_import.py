"""Replacing the kernel's hand port, and merging from then on."""

import re
import shutil

import pytest

from tests.lz4.conftest import lz4
from tests.support import inputs
from tests.support.run import commit_all, edit, freeze, git

LAST_RUN = "    if (unlikely(srcSize==0)) { return -1; }\n"
OWN_LINE = "        if (unlikely(srcSize > (1 << 24))) { return -1; }\n"


def exports(kernel):
    return {
        (path.name, *found)
        for path in (kernel / "lib/lz4").glob("*.c")
        for found in re.findall(r"(?m)^(EXPORT_SYMBOL\w*)\((\w+)\)", path.read_text())
    }


def imported(kernel, tag):
    patch = kernel.parent / f"{tag}.patch"
    report = lz4("import", "--tag", tag, "--kernel", kernel, "-o", patch, "--json").json
    return patch, report


def test_the_first_import_replaces_the_port_and_keeps_what_callers_see(kernel):
    old = "EXPORT_SYMBOL(LZ4_saveDict)"
    edit(kernel / "lib/lz4/lz4_compress.c", old, "EXPORT_SYMBOL_GPL(LZ4_saveDict)")
    edit(kernel / "lib/lz4/Makefile", "-O3", "-O2")
    commit_all(kernel, "lib/lz4: Suit the vendor")
    before = exports(kernel)
    assert len(before) == 19

    patch, report = imported(kernel, "v1.10.0")
    assert report["base"] is None
    assert ["Suit the vendor" in line for line in report["history"]] == [True]
    assert all(path.startswith(("lib/lz4/", "include/linux/lz4.h")) for path in report["files"])
    audit = lz4("audit", "--kernel", kernel).text
    assert "Suit the vendor" in audit and "Behind:      unknown" in audit
    message, _, details = patch.read_text().partition("\n---\n")
    assert "What callers notice:\n- The stream types are opaque" in message
    assert "--no-cleanups" not in message and "include/linux/lz4.h: is replaced" in details
    lz4("review", "--kernel", kernel, "--patch", patch)

    git(kernel, "am", patch)
    assert exports(kernel) == before
    assert "-O2" in (kernel / "lib/lz4/Makefile").read_text()
    assert not (kernel / "lib/lz4/lz4defs.h").exists()


def test_a_change_to_1_9_4_survives_1_10_0(kernel):
    git(kernel, "am", imported(kernel, "v1.9.4")[0])
    edit(kernel / "lib/lz4/lz4.c", LAST_RUN, LAST_RUN + OWN_LINE)
    edit(kernel / "include/linux/lz4.h", "DEFAULT_CLEVEL 9", "DEFAULT_CLEVEL 8")
    commit_all(kernel, "lib/lz4: Refuse huge blocks")
    assert "Refuse huge blocks" in lz4("audit", "--kernel", kernel).text

    patch, report = imported(kernel, "v1.10.0")
    assert report["base"]["name"] == "v1.9.4"
    changes = [(change["where"], change["status"]) for change in report["kernel_changes"]]
    assert changes == [("LZ4_decompress_generic", "kept")]
    lz4("review", "--kernel", kernel, "--patch", patch)
    git(kernel, "am", patch)
    assert LAST_RUN + OWN_LINE in (kernel / "lib/lz4/lz4.c").read_text()
    assert "DEFAULT_CLEVEL 8" in (kernel / "include/linux/lz4.h").read_text()
    assert re.search(r"LZ4_VERSION_MINOR +10", (kernel / "lib/lz4/lz4.h").read_text())


def test_a_commit_is_found_by_bisect_and_picked(kernel, tmp_path):
    upstream = shutil.copytree(inputs.lz4_upstream(), tmp_path / "lz4")
    old = "int LZ4_saveDict (LZ4_stream_t* LZ4_dict, char* safeBuffer, int dictSize)\n{\n"
    edit(upstream / "lib/lz4.c", old, f"{old}    if (!LZ4_dict) return LZ4_compressBound(0);\n")
    commit = commit_all(upstream, "Take no stream")
    edit(upstream / "lib/lz4hc.c", "LZ4HC_HASHSIZE 4", "LZ4HC_HASHSIZE (4)")
    commit_all(upstream, "Add brackets")
    git(kernel, "am", imported(kernel, "v1.10.0")[0])
    words = ("--library", "lz4", "--upstream", upstream, "--kernel", kernel)

    test = ("--", "sh", "-c", "! grep -q 'if (!LZ4_dict)' lib/lz4/lz4.c")
    found = freeze("bisect", *words, "--good", "v1.10.0", "--bad", "HEAD", *test, expect=0)
    assert f"{commit} is the first bad commit" in found.out
    freeze("pick", *words, commit, "--apply", expect=0)
    assert "return LZ4_compressBound_impl(0);" in (kernel / "lib/lz4/lz4.c").read_text()


@pytest.mark.parametrize(
    ("path", "text", "named"),
    [
        ("lz4_compress.c", "int LZ4_own(void) { return 1; }\nEXPORT_SYMBOL(LZ4_own);\n", "LZ4_own"),
        ("lz4_arm64.S", "ret\n", "lz4_arm64.S"),
    ],
)
def test_a_vendors_own_code_stops_the_first_import(kernel, path, text, named):
    with (kernel / "lib/lz4" / path).open("a") as stream:
        stream.write(text)
    patch = kernel.parent / "lz4.patch"
    assert named in lz4("import", "--kernel", kernel, "-o", patch, expect=1).err
    assert not patch.exists()


@pytest.mark.parametrize(
    ("library", "source", "tag", "right"),
    [
        ("lz4", inputs.upstream, ["--tag", "v1.10.0"], "zstd"),
        ("lz4", lambda: inputs.release("1.5.7"), [], "zstd"),
        ("zstd", inputs.lz4_upstream, [], "lz4"),
    ],
)
def test_the_other_librarys_source_names_the_right_choice(tmp_path, library, source, tag, right):
    words = ("--library", library, "--upstream", source(), *tag, "-o", tmp_path / "out")
    assert f"Pass --library {right}" in freeze("generate", *words, expect=2).err


def test_a_pick_from_the_other_library_names_the_right_choice(hand_port, tmp_path):
    words = ("--library", "lz4", "--upstream", inputs.upstream(), "--kernel", hand_port, "v1.5.7")
    assert "Pass --library zstd" in freeze("pick", *words, "-o", tmp_path / "out", expect=2).err
