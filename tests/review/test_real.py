"""1.5.7 into 6.12, as freeze makes it, as it is tampered with, and as the incumbent makes it."""

import random
import re
import shutil
import subprocess

import pytest

from freeze_tool.review import report
from freeze_tool.review.model import LabelKind
from tests.review.support import (
    GCC_11,
    World,
    failing,
    new_file,
    origins,
    points,
    said,
    swap,
    with_diff,
)
from tests.support import inputs
from tests.support.run import commit_all, freeze, git, slim_kernel, snapshot

WRAPPERS = [
    "zstd_compress_using_cdict",
    "zstd_create_cctx_advanced",
    "zstd_create_cdict_byreference",
    "zstd_create_dctx_advanced",
    "zstd_create_ddict_byreference",
    "zstd_decompress_using_ddict",
    "zstd_default_clevel",
    "zstd_free_cctx",
    "zstd_free_cdict",
    "zstd_free_dctx",
    "zstd_free_ddict",
    "zstd_get_cparams",
]


def test_every_line_is_explained_and_little_needs_eyes(real_review, real_patch):
    added, removed = real_review.totals()
    assert real_review.ok and not real_review.caveats and not points(real_review, "choices")
    assert f" {added} insertions(+), {removed} deletions(-)" in real_patch
    assert sum(real_review.kinds().values()) == added + removed > 12_000
    assert LabelKind.UNEXPLAINED not in real_review.kinds()
    assert 0 < report.eyes_size(real_review)[1] < 1


def test_at_most_one_percent_of_the_newest_release_into_mainline_needs_eyes(tmp_path):
    world = World(inputs.upstream(), slim_kernel("mainline", tmp_path / "linux"), tmp_path)
    result = world.review(world.make("--tag", "v1.6.0"))
    lines, share = report.eyes_size(result)
    printed = report.needs_eyes(result.sections, whole=True).splitlines()
    assert lines == sum(line.startswith(("* ", "  ")) for line in printed)
    assert result.ok and 0 < share <= 1


def test_what_needs_eyes(real_review):
    assert "+FSE_DTable dtable[];" in said(real_review, "dropped")
    assert "+|| (__GNUC__ >= 11)) \\" in said(real_review, "kept")
    assert "-pageaddr = kmap_atomic(page);" in said(real_review, "cleanups")
    assert "lib/zstd/compress/zstd_preSplit.c\nadded" in said(real_review, "files")
    api = said(real_review, "api")
    assert "No longer exported: ZSTD_customCalloc, ZSTD_customFree, ZSTD_customMalloc" in api
    assert re.search(r"zstd\.h\nadds 5 functions \(zstd_cctx_set_param", api)
    assert "ZSTD_getErrorCode" not in api, "it only moved to the other header"


@pytest.mark.parametrize(
    ("path", "line", "kind", "words"),
    [
        (
            "lib/zstd/compress/zstd_preSplit.c",
            "+#define THRESHOLD_BASE",
            "upstream",
            "Release 1.5.7",
        ),
        (
            "lib/zstd/common/bitstream.h",
            "-MEM_STATIC unsigned BIT_highbit32",
            "upstream",
            "Release 1.5.4",
        ),
        ("lib/zstd/common/bits.h", "+/* SPDX", "rule", "spdx Every kernel file"),
        ("lib/zstd/common/cpu.h", "-#elif defined(__x86_64__) || defined(_M_X64)", "rule", ""),
        (GCC_11, "+      || (__GNUC__ >= 11)", "kept", "DYNAMIC_BMI2"),
        ("lib/zstd/common/fse_decompress.c", "-    FSE_DTable dtable[]", "dropped", "superseded"),
        (
            "lib/zstd/zstd_compress_module.c",
            "+size_t zstd_cctx_set_param",
            "upstream",
            "Release 1.5.7",
        ),
        ("lib/zstd/zstd_decompress_module.c", "+\treturn ZSTD_DCtx_reset", "rule", "reset-dstream"),
        (
            "lib/zstd/zstd_common_module.c",
            "-EXPORT_SYMBOL_GPL(ZSTD_customFree",
            "rule",
            "ZSTD_customFree",
        ),
        ("lib/zstd/Makefile", "+\t\tcompress/zstd_preSplit.o", "rule", "object-lists"),
        ("fs/squashfs/file.c", "-\tkunmap_atomic(pageaddr)", "cleanup", "memzero_page"),
        ("fs/squashfs/file.c", "+\tmemzero_page", "cleanup", "squashfs_read_folio"),
    ],
)
def test_origins(real_review, path, line, kind, words):
    (origin,) = set(origins(real_review, path, line))
    assert origin.kind == kind and words in f"{origin.label} {origin.detail}"


def test_without_history_the_same_lines_are_upstreams(real, real_patch, real_review):
    world = World(inputs.release("1.5.7"), real.kernel, real.scratch)
    result = world.review(real_patch, base_source=real.request().source)

    def kinds(review):
        return [
            row.origin.kind for file in review.files for row in file.changed if row.text.strip()
        ]

    assert result.ok and result.log is None and kinds(result) == kinds(real_review)


def test_functions(real_review):
    found = {function.name: function for function in real_review.functions}
    assert found["ZSTD_splitBlock"][1::2] == ("lib/zstd/compress/zstd_preSplit.c", "added")
    assert found["BIT_highbit32"].change == "removed"
    assert found["ZSTD_decompressFrame"].change == "changed"
    assert "ZSTD_versionString" not in found
    assert "ZSTD_cpuid_bmi2" not in found, "only the macro that declares it changed"


def test_the_text_is_fit_for_a_reply(real_review):
    shown = report.render(real_review)
    order = ["Every line", "Needs eyes", "Where the lines", "Functions\n", "Upstream's log"]
    assert sorted(order, key=shown.index) == order
    prose = [line for line in shown.split("\n") if not line.startswith("  | ")]
    assert max(map(len, prose)) <= 75 and shown.isascii()


def test_a_character_a_hunk_and_a_file_are_each_found_and_located(real, real_patch):
    honest = "+#define THRESHOLD_PENALTY_RATE 16\n"
    hunk = re.search(
        r"(?s)diff --git a/lib/zstd/common/error_private.c.*?(@@ .*?\n)(?=@@ )", real_patch
    )
    patch = real_patch[: hunk.start(1)] + real_patch[hunk.end(1) :]
    patch = swap(patch, honest, honest.replace("16", "17"))
    patch = with_diff(patch, new_file("lib/zstd/common/extra.h", "int extra;"))
    before = snapshot(real.kernel)
    done = freeze("review", *real.words, "--patch", real.save(patch), "--json", expect=1).json
    found = {finding["path"]: finding for finding in done["findings"]}
    assert len(found) == 3 and not done["ok"] and snapshot(real.kernel) == before

    changed = found["lib/zstd/compress/zstd_preSplit.c"]
    at = patch.split("\n").index("+#define THRESHOLD_PENALTY_RATE 17") + 1
    assert changed["message"].split("\n") == [
        f"at given.patch:{at}",
        "-#define THRESHOLD_PENALTY_RATE 16",
        "+#define THRESHOLD_PENALTY_RATE 17",
    ]
    (file,) = (file for file in done["files"] if file["path"] == changed["path"])
    odd = [run for run in file["runs"] if done["origins"][run["origin"]]["kind"] == "unexplained"]
    assert [(run["line"], run["lines"]) for run in odd] == [(changed["line"], 1)]
    assert found["lib/zstd/common/error_private.c"]["line"] <= 3
    assert "the patch leaves out a change" in found["lib/zstd/common/error_private.c"]["message"]
    assert "+int extra;" in found["lib/zstd/common/extra.h"]["message"]


def incumbents_patch(kernel, scratch, version):
    for part in ("lib", "contrib/linux-kernel", "contrib/freestanding_lib"):
        shutil.copytree(inputs.release(version) / part, scratch / "zstd" / part)
    tree = shutil.copytree(kernel, scratch / "linux")
    make = ["make", "-C", scratch / "zstd/contrib/linux-kernel", "import", f"LINUX={tree}"]
    subprocess.run(make, check=True, capture_output=True)
    commit_all(tree, "zstd: Update")
    return git(tree, "format-patch", "-1", "--stdout") + "\n"


@pytest.mark.matrix
def test_the_incumbents_patch_leads_with_what_it_erases(real, tmp_path):
    result = real.review(incumbents_patch(real.kernel, tmp_path, "1.5.7"), tag="v1.5.7")
    assert failing(result)[0] == result.sections[0].id == "erased"
    erased = said(result, "erased")
    assert "DYNAMIC_BMI2" in erased and "-|| (__GNUC__ >= 11)) \\" in erased
    assert "-if (!cdict)" not in erased, "upstream makes the same test"
    assert sorted(re.findall(r"the wrapper (\w+)", erased)) == WRAPPERS
    assert "zstd_custom_mem, which is used in drivers/block/zram/backend_zstd.c" in erased
    assert len(points(result, "unexplained")) < 10 < len(points(result, "minor"))
    assert not any(p.path.startswith("fs/") for s in result.sections for p in s.points)
    assert "immintrin" not in report.render(result)
    assert "immintrin" in report.render(result, whole=True)


@pytest.mark.matrix
def test_an_older_incumbent_also_inverts_the_assert_shim(real, tmp_path):
    result = real.review(incumbents_patch(real.kernel, tmp_path, "1.5.4"), tag="v1.5.4")
    erased = said(result, "erased")
    assert "+#define assert(x) WARN_ON((x))" in erased and "+typedef long intptr_t;" in erased
    assert "<asm/unaligned.h>" in erased


@pytest.mark.matrix
@pytest.mark.parametrize("seed", range(20))
def test_any_one_character_of_any_added_line(real, real_patch, seed):
    chance = random.Random(seed)
    lines = real_patch.split("\n")
    at = chance.choice([n for n, line in enumerate(lines) if re.match(r"\+[^+]", line)])
    column = chance.randrange(1, len(lines[at]))
    lines[at] = lines[at][:column] + "~" + lines[at][column + 1 :]
    result = real.review("\n".join(lines))
    lost = [p for s in result.sections if s.fails and s.id != "erased" for p in s.points]
    assert [point.text for point in lost] == [f"at given.patch:{at + 1}"]
    assert result.kinds()[LabelKind.UNEXPLAINED] == 1 and result.unexplained == 2


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("version", "words", "kinds"),
    [
        ("6.12", ["--format", "kernel"], {"formatting", "kept"}),
        ("6.12", ["--discard-local"], {"dropped"}),
        ("6.1", ["--base", "v1.4.9", "--discard-local"], {"dropped", "template"}),
        ("5.10", [], {"migration", "template"}),
    ],
)
def test_other_trees_and_options(tmp_path, version, words, kinds):
    more = "fs/btrfs", "include/linux/decompress"
    kernel = (
        inputs.kernel(version) if version == "5.10" else slim_kernel(version, tmp_path / "k", *more)
    )
    world = World(inputs.upstream(), kernel, tmp_path)
    result = world.review(world.make(*words))
    assert result.ok and kinds <= result.kinds().keys()
    assert sum(result.kinds().values()) == sum(result.totals())
    assert result.kinds()[LabelKind.RULE] * 20 < result.kinds()[LabelKind.UPSTREAM]
    assert all(word in said(result, "choices") for word in words if word != "--base")
