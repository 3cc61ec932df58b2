import shutil

import pytest

from freeze_tool.csource import lexer
from tests.review.test_real import WRAPPERS
from tests.support import inputs
from tests.support.run import commit_all, edit, freeze, git, slim_kernel, snapshot


def audit(kernel, *words, upstream=None, expect=0):
    # 1.5.7 is the last release that ships the wrappers, so an export has somewhere to put them.
    source = (
        ("--upstream", upstream) if upstream else ("--upstream", inputs.upstream(), "--tag=v1.5.7")
    )
    return freeze("audit", "-q", *source, "--kernel", kernel, *words, expect=expect)


def by_name(done):
    return {change["name"]: change for change in done["changes"]}


def release_with(patches, folder):
    """1.5.7 under git, with the patches applied by `git am`."""
    for part in ("lib", "contrib/linux-kernel"):
        shutil.copytree(inputs.release("1.5.7") / part, folder / part)
    commit_all(folder, "Release 1.5.7")
    git(folder, "tag", "v1.5.7")
    git(folder, "am", *sorted(patches.iterdir()))
    return folder


def added_lines(repo, path):
    diff = git(repo, "diff", "-U0", "v1.5.7", "HEAD", "--", path).split("\n")[4:]
    return [line for line in diff if line[0] in "+-"]


@pytest.fixture(scope="module")
def linux(tmp_path_factory):
    return slim_kernel("6.12", tmp_path_factory.mktemp("linux") / "a tree ü", under_git=False)


@pytest.fixture(scope="module")
def audited(linux, tmp_path_factory):
    patches, before = tmp_path_factory.mktemp("export") / "patches", snapshot(linux)
    done = audit(linux, "--json", "--export", patches).json
    assert snapshot(linux) == before
    return done, patches


def test_the_base_and_how_far_behind(audited):
    done = audited[0]
    assert (done["base"]["name"], done["base"]["confidence"]) == ("v1.5.2", "high")
    assert done["newer_releases"] == ["v1.5.4", "v1.5.5", "v1.5.6", "v1.5.7", "v1.6.0"]
    assert "compared with v1.4.9 and v1.5.4" in done["notes"][0]


@pytest.mark.parametrize(
    ("name", "code", "upstream", "since"),
    [
        ("DYNAMIC_BMI2", "__GNUC__ >= 11", "lacks", None),
        ("FSE_DecompressWksp", "dtable[]", "superseded", None),
        ("#include unaligned.h", "<linux/unaligned.h>", "has", "v1.5.7"),
        ("assert", "WARN_ON(!(x))", "has", "v1.5.7"),
        ("intptr_t", "typedef long intptr_t", "has", "v1.5.7"),
        ("ZSTD_createCDict_advanced2", "if (!cdict)", "similar", "v1.5.6"),
        ("HUF_fillDTableX2", "rankValCol_t", "has", "v1.5.4"),
        ("ZSTD_decompressFrame", "in-place", "has", "v1.5.4"),
        ("ZSTD_compressBlock_lazy_generic", "ZSTD_searchMax", "has", "v1.5.4"),
        ("ZSTD_customMalloc", "EXPORT_SYMBOL_GPL", "superseded", None),
    ],
)
def test_the_known_changes_of_6_12(audited, name, code, upstream, since):
    change = by_name(audited[0])[name]
    assert (change["upstream"], change["since"]) == (upstream, since)
    assert any(code in each["old"] + each["new"] for each in change["edits"])


def test_upstream_lacks_the_gcc_fix_the_wrappers_their_types_and_no_more(audited):
    lacked = {c["name"] for c in audited[0]["changes"] if c["upstream"] == "lacks"}
    types = ["custom_mem", "dict_load_method", "dict_content_type", "cdict", "ddict"]
    assert lacked == {"DYNAMIC_BMI2", *WRAPPERS, *(f"zstd_{name}" for name in types)}


def test_the_export_passes_git_am_and_leaves_nothing_lacking(audited, linux, tmp_path):
    repo = release_with(audited[1], tmp_path / "zstd")
    assert added_lines(repo, "lib") == [
        "-          && (__GNUC__ >= 5 || (__GNUC__ == 4 && __GNUC_MINOR__ >= 8)))) \\",
        "+          && (__GNUC__ >= 11))) \\",
    ]
    words = "--tag", "HEAD", "--base-upstream", inputs.upstream(), "--json"
    again = audit(linux, *words, "--export", tmp_path / "none", upstream=repo).json
    assert not [c for c in again["changes"] if c["upstream"] == "lacks"]
    assert not (tmp_path / "none").exists()
    # The wrappers compile where they were put: libclang reads them on the way.
    freeze("generate", "--upstream", repo, "--tag", "HEAD", "-o", tmp_path / "out", expect=0)
    header = (repo / "contrib/linux-kernel/linux_zstd.h").read_text()
    assert set(WRAPPERS) <= set(lexer.words((tmp_path / "out/include/linux/zstd.h").read_text()))
    assert header.index("ZSTD_CDict zstd_cdict;") < header.index("zstd_cdict *")


@pytest.fixture(scope="module")
def vendor(linux, tmp_path_factory):
    """A tree with commits of its own, an import on top of them, and one edit not committed."""
    tree = shutil.copytree(linux, tmp_path_factory.mktemp("vendor") / "linux")
    commit_all(tree, "Linux 6.12")
    made = {}
    reset = "    if (dctx->validateChecksum) xxh64_reset(&dctx->xxhState, 0);\n"
    path = tree / "lib/zstd/decompress/zstd_decompress.c"
    edit(
        path,
        reset,
        f"{reset}\tif (!dctx->validateChecksum)\n\t\txxh64_reset(&dctx->xxhState, 1);\n",
    )
    git(tree, "commit", "-qam", "zstd: Seed the hash\n\nWhy.", "--author=Zoë <z@example.invalid>")
    made["hash"] = git(tree, "rev-parse", "HEAD")
    edit(
        tree / "lib/zstd/compress/hist.c",
        "    ZSTD_memset(count, 0, (maxSymbolValue+1) * sizeof(*count));\n",
        "",
    )
    made["removal"] = commit_all(tree, "zstd: Leave the counts")
    edit(tree / "lib/zstd/zstd_compress_module.c", "return ZSTD_minCLevel();", "return -7;")
    made["wrapper"] = commit_all(tree, "zstd: Bound the levels")
    words = "--upstream", inputs.upstream(), "--kernel", tree, "--no-cleanups", "--apply"
    freeze("import", *words, "--tag", "v1.5.6", expect=0)
    with (tree / "lib/zstd/Makefile").open("a") as stream:
        stream.write("ccflags-y += -O3\n")
    (tree / "lib/zstd/common/vendor.h").write_text("int vendor;\n")
    patches = tree.parent / "patches"
    return audit(tree, "--json", "--export", patches).json, made, patches


def test_each_change_has_its_kernel_commit_and_not_the_imports(vendor):
    done, made, _ = vendor
    assert (done["base"]["name"], done["base"]["confidence"]) == ("v1.5.6", "certain")
    commits = {
        name: [c["hash"] for c in change["commits"]] for name, change in by_name(done).items()
    }
    assert commits["ZSTD_decodeFrameHeader"] == [made["hash"]]
    assert commits["HIST_count_simple"] == [made["removal"]]
    assert commits["zstd_min_clevel"] == [made["wrapper"]]
    assert commits["DYNAMIC_BMI2"] == [], "it is older than the history"
    own = {c["path"]: c for c in done["changes"] if c["upstream"] == "kernel only"}
    assert own["lib/zstd/Makefile"]["commits"] == [{"hash": None, "subject": "not committed yet"}]
    assert "lib/zstd/common/vendor.h" in own


def test_the_export_is_in_upstreams_spelling_and_keeps_the_author(vendor, tmp_path):
    repo = release_with(vendor[2], tmp_path / "zstd")
    assert added_lines(repo, "lib/decompress") == [
        "+    if (!dctx->validateChecksum)",
        "+        XXH64_reset(&dctx->xxhState, 1);",
    ]
    assert added_lines(repo, "lib/compress")[0].startswith("-    ZSTD_memset(count, 0,")
    assert "+\treturn -7;" in added_lines(repo, "contrib/linux-kernel/zstd_compress_module.c")
    message = git(repo, "log", "--format=%an%n%B", "--", "lib/decompress")
    assert message.startswith("Zoë\nzstd: Seed the hash\n") and vendor[1]["hash"][:12] in message


def test_what_cannot_be_ported_is_a_finding(linux, tmp_path):
    tree = shutil.copytree(linux, tmp_path / "linux")
    edit(
        tree / "lib/zstd/common/bitstream.h",
        "MEM_STATIC size_t BIT_readBitsFast(BIT_DStream_t* bitD, unsigned nbBits)\n{",
        "MEM_STATIC long BIT_readBitsFast(BIT_DStream_t* bitD, unsigned nbBits)\n{",
    )
    done = audit(tree, "--export", tmp_path / "patches", expect=1)
    assert "BIT_readBitsFast is not exported" in done.err
    assert len(list((tmp_path / "patches").iterdir())) == 2
    assert "Upstream lacks these (19)" in done.out and "  | +|| (__GNUC__ >= 11)) \\\n" in done.out


@pytest.mark.matrix
def test_6_1_whose_release_has_no_tag(tmp_path):
    done = audit(slim_kernel("6.1", tmp_path, under_git=False), "--json").json
    assert (done["base"]["name"], done["base"]["confidence"]) == ("v1.4.9", "low")
    assert done["base"]["tree_version"] == "v1.4.10" and done["releases_behind"] == 7
    newer = ["v1.5.0", "v1.5.2", "v1.5.4", "v1.5.5", "v1.5.6", "v1.5.7", "v1.6.0"]
    assert done["newer_releases"] == newer
    code = "".join(each["new"] for change in done["changes"] for each in change["edits"])
    assert all(word in code for word in ("dtable[]", "MODULE_LICENSE", "GPL(FSE_readNCount)"))
    assert [c["name"] for c in done["changes"] if c["upstream"] == "lacks"] == ["ZSTD_NO_INLINE"]


def test_the_flat_copy_of_5_10(tmp_path):
    tree = slim_kernel("5.10", tmp_path / "linux")
    edit(tree / "lib/zstd/decompress.c", "#include", "/* fix */\n#include")
    fix = commit_all(tree, "lib/zstd: A fix")
    done = audit(tree, "--json", "--export", tmp_path / "patches").json
    assert done["base"]["confidence"] == "low" and "may be older" in done["base"]["why"]
    (change,) = done["changes"]
    assert (change["path"], change["commits"][0]["hash"]) == ("lib/zstd/decompress.c", fix)
    assert not (tmp_path / "patches").exists()


def test_an_upstream_that_ships_no_wrappers(linux, tmp_path):
    tree = shutil.copytree(linux, tmp_path / "linux")
    with (tree / "lib/zstd/zstd_compress_module.c").open("a") as stream:
        stream.write("int zstd_own(void) { return 1; }\nEXPORT_SYMBOL(zstd_own);\n")
    words = "--base-upstream", inputs.release("1.5.2"), "--json"
    done = audit(tree, *words, upstream=inputs.release("1.5.6")).json
    assert "freeze's templates" in done["notes"][0]
    assert by_name(done)["DYNAMIC_BMI2"]["upstream"] == "lacks"
    assert by_name(done)["zstd_own"]["upstream"] == "unknown"


@pytest.mark.matrix
def test_what_an_import_itself_wrote_is_not_for_upstream(tmp_path):
    """One shim comes from the template, and the other files lag behind upstream's."""
    tree = slim_kernel("6.1", tmp_path / "linux", under_git=False)
    (tree / "lib/zstd/common/mem.h").unlink()
    edit(tree / "lib/zstd/common/zstd_deps.h", "WARN_ON(!(x))", "WARN_ON((x))")
    words = "--tag=v1.5.7", "--base=v1.4.9", "--discard-local", "--no-cleanups", "--apply"
    freeze("import", "--upstream", inputs.upstream(), "--kernel", tree, *words, expect=0)
    done = audit(tree, "--json").json
    # The share counts comments too, and two of those on directives differ from the release's.
    assert (done["base"]["name"], done["base"]["match"]) == ("v1.5.7", 99.9)
    assert (done["releases_behind"], done["newer_releases"]) == (1, ["v1.6.0"])
    assert by_name(done)["assert"]["note"] == "still as in v1.5.4", "it must not go back upstream"
    lacked = {change["path"] for change in done["changes"] if change["upstream"] == "lacks"}
    assert not [path for path in lacked if path.startswith("lib/zstd/common/")]


def test_bad_input(linux, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    assert "--export" in audit(linux, "--export", tmp_path, expect=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
    assert "no tag v1.5.2" in audit(linux, upstream=inputs.release("1.5.7"), expect=2).err
    assert "older than the tree" in audit(linux, "--tag", "v1.5.0", expect=2).err
