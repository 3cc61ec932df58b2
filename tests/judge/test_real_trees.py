"""Whole kernels, as they ship and as people edit them."""

import os
import shutil

import pytest

from freeze_tool.kbuild.objects import compile_files
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import diff
from tests.support import inputs
from tests.support.importing import run_import
from tests.support.run import freeze

pytestmark = pytest.mark.matrix

COMPRESS = "lib/zstd/compress/zstd_compress.c"
MAKEFILE = "lib/zstd/Makefile"
# 1.5.7 renames this member.
USE = "size_t zstd_block(const ZSTD_CCtx *cctx);\n"
USE += "size_t zstd_block(const ZSTD_CCtx *cctx) { return cctx->blockSize; }\n"
CASES = {
    "own-file": (
        "blockSize",
        {
            "lib/zstd/compress/zstd_stats.c": f'#include "zstd_compress_internal.h"\n{USE}',
            MAKEFILE: "\nzstd_compress-y += compress/zstd_stats.o\n",
        },
    ),
    "under-an-option": ("blockSize", {COMPRESS: f"#ifdef CONFIG_DEBUG_FS\n{USE}#endif\n"}),
    "only-on-32-bit": ("blockSize", {COMPRESS: f"#if BITS_PER_LONG == 32\n{USE}#endif\n"}),
    "another-architecture": ("blockSize", {COMPRESS: f"#ifdef CONFIG_S390\n{USE}#endif\n"}),
    "flag-that-clashes": ("ZSTD_bitmix", {MAKEFILE: "\nccflags-y += -DZSTD_bitmix=0\n"}),
}


@pytest.fixture(scope="module")
def linked_kernel(tmp_path_factory):
    """Linux 6.12, of which only the library is a copy that may be written to."""
    source, copy = inputs.kernel("6.12"), tmp_path_factory.mktemp("whole") / "linux"
    try:
        return shutil.copytree(source, copy, symlinks=True, copy_function=os.link)
    except shutil.Error:  # another file system
        shutil.rmtree(copy)
        return shutil.copytree(source, copy, symlinks=True)


@pytest.mark.parametrize("name", CASES)
def test_an_edit_that_no_longer_builds_stops_the_import(linked_kernel, name):
    shutil.rmtree(linked_kernel / "lib/zstd")
    shutil.copytree(inputs.kernel("6.12") / "lib/zstd", linked_kernel / "lib/zstd")
    word, additions = CASES[name]
    for path, text in additions.items():
        with (linked_kernel / path).open("a") as stream:
            stream.write(text)
    findings = run_import(linked_kernel, "--json", expect=1).json["findings"]
    assert word in next(each["message"] for each in findings if each["severity"] == "error")


ARM_ONLY = "#if defined(__arm__)\n    return a / n;\n#else\n    return a >> n;\n#endif"
ARM64_ONLY = "#if defined(__aarch64__)\n    a += ZSTD_noSuchName;\n#endif\n    return a >> n;"
BIG_ENDIAN_ONLY = "    return MEM_isLittleEndian() ? a >> n : a % n;"


@pytest.mark.parametrize(
    ("body", "arch"), [(ARM_ONLY, "arm"), (ARM64_ONLY, "arm64"), (BIG_ENDIAN_ONLY, "powerpc")]
)
def test_a_fault_that_upstream_has_for_another_architecture_is_found(zstd, tmp_path, body, arch):
    head = "U64 ZSTD_ldm_share(U64 a, U32 n)"
    with (zstd / "lib/compress/zstd_ldm.c").open("a") as stream:
        stream.write(f"{head};\n{head}\n{{\n{body}\n}}\n")
    words = ["--upstream", zstd, "--base-upstream", inputs.upstream(), "--no-cleanups", "--json"]
    words += ["--kernel", inputs.kernel("mainline"), "-o", tmp_path / "update.patch"]
    (finding,) = freeze("import", *words, expect=1).json["findings"]
    assert finding["path"] == "lib/compress/zstd_ldm.c"
    assert f"(for {arch}" in finding["message"]


@pytest.mark.parametrize("version", ["mainline", "6.12", "6.1", "5.10"])
@pytest.mark.parametrize("library", ["zstd", "lz4"])
def test_the_tree_judges_and_real_kbuild_agrees(tmp_path, library, version):
    upstream = inputs.upstream() if library == "zstd" else inputs.lz4_upstream()
    kernel, patch = inputs.kernel(version), tmp_path / "update.patch"
    words = ["--library", library, "--upstream", upstream, "--kernel", kernel, "-o", patch]
    if (library, version) == ("zstd", "6.1"):  # its base was never a release
        words += ["--base", "v1.4.9", "--discard-local"]
    judged = freeze("import", *words, "--json", expect=0).json["judged"]
    assert (judged["headers"], judged["configurations"][:2]) == ("tree", ["x86_64", "i386"])
    assert {"crypto/" + library + ".c", f"fs/squashfs/{library}_wrapper.c"} <= {*judged["units"]}

    tree = KernelTree.open(kernel)
    after = tree.overlaid(diff.apply(tree.read, diff.parse(patch.read_text())))
    sources = [path for path in judged["units"] if not path.startswith("arch/")]
    compiled = compile_files(after, sources, library=library)
    assert (compiled.errors, sorted(compiled.built)) == ((), sorted(sources))
    assert [each for each in compiled.warnings if each.path.startswith(f"lib/{library}/")] == []
