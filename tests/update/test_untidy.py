"""Files and settings as people really have them give the same diff as clean ones."""

import pytest

from tests.support import inputs
from tests.support.importing import diff_of, library, release_copy, run_import
from tests.support.run import edit, git, slim_kernel, snapshot

UNTIDY = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "no final newline": lambda data: data[:-1] if data[-2:-1] != b"\n" else data,
}
SETTINGS = """\
[diff]
noprefix = true
mnemonicPrefix = true
external = false
renames = copies
algorithm = patience
context = 9
[core]
autocrlf = true
abbrev = 20
[color]
ui = always
[apply]
whitespace = fix
[log]
showSignature = true
follow = true
"""


def spoil(root, how):
    for path in root.rglob("*.[ch]"):
        path.write_bytes(UNTIDY[how](path.read_bytes()))


@pytest.mark.parametrize("how", UNTIDY)
def test_upstream(reference, kernel, tmp_path, how):
    spoil(release_copy("1.5.7", tmp_path / "zstd"), how)
    run_import(kernel, "--base-upstream", inputs.upstream(), upstream=tmp_path / "zstd")
    assert diff_of(tmp_path / "zstd.patch") == diff_of(reference.patch)


@pytest.mark.parametrize("how", UNTIDY)
def test_kernel(reference, tmp_path, how):
    kernel = slim_kernel("6.12", tmp_path / "linux", under_git=False)
    spoil(kernel / "lib/zstd", how)
    run_import(kernel, "--apply")
    for path, data in library(kernel).items():
        clean = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
        assert clean.rstrip() == reference.files[path].rstrip(), path


def test_latin_1_and_form_feeds_pass_through(reference, kernel, tmp_path):
    odd = "/* caf\udce9 */\n\f\n"
    edit(release_copy("1.5.7", tmp_path / "zstd") / "lib/common/bits.h", "#ifndef", odd + "#ifndef")
    edit(kernel / "lib/zstd/compress/hist.c", "#include", odd + "#include")
    git(kernel, "commit", "-qam", "A comment")
    words = ("--apply", "--json", "--base-upstream", inputs.upstream())
    assert run_import(kernel, *words, upstream=tmp_path / "zstd").json["ok"]
    files = library(kernel)
    for path in ("lib/zstd/common/bits.h", "lib/zstd/compress/hist.c"):
        assert files[path].split(b"/* caf\xe9 */\n\f\n") == [
            *reference.files[path].partition(b"#i")[:1],
            b"#i" + reference.files[path].partition(b"#i")[2],
        ]


def test_an_odd_place_with_build_output_in_the_c_locale(reference, tmp_path):
    kernel = slim_kernel("6.12", tmp_path / "my linux é $(x)", under_git=False)
    for name in ("zstd_compress.mod.c", "compress/hist.o", "compress/.hist.o.cmd", "modules.order"):
        (kernel / "lib/zstd" / name).write_bytes(b"\x7fELF\0#if")
    for path in (kernel, *kernel.rglob("*")):
        path.chmod(0o555)
    (tmp_path / "link").symlink_to(kernel)
    before = snapshot(kernel)
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    try:
        run_import(tmp_path / "link", env=env)
    finally:
        for path in (kernel, *kernel.rglob("*")):
            path.chmod(0o755)
    assert diff_of(tmp_path / "zstd.patch") == diff_of(reference.patch)
    assert snapshot(kernel) == before


def test_an_accent_in_the_kernels_own_line_in_the_c_locale(toy):
    line = "    /* Reported by Zoë. */\n"
    toy.commit_kernel("Credit", "lib/toy/pack.c", "    if (!src)\n", f"{line}    if (!src)\n")
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    toy.run("audit", env=env, expect=0)
    toy.run("import", "--apply", env=env, expect=0)
    assert line in (toy.kernel / "lib/toy/pack.c").read_text()


@pytest.mark.matrix
def test_a_sparse_checkout(reference, kernel, tmp_path):
    git(kernel, "sparse-checkout", "set", "fs")
    assert not (kernel / "lib").exists()
    run_import(kernel, "--apply")
    assert diff_of(tmp_path / "zstd.patch") == diff_of(reference.patch)
    assert git(kernel, "rev-parse", "HEAD:lib") == git(reference.tree, "rev-parse", "HEAD:lib")


def test_git_settings_and_a_hooks_environment(reference, kernel, tmp_path):
    (tmp_path / "gitconfig").write_text(SETTINGS)
    git(tmp_path, "clone", "-q", "-c", "core.autocrlf=true", kernel, "windows")
    assert b"\r\n" in (tmp_path / "windows/lib/zstd/Makefile").read_bytes()
    env = {
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "GIT_DIR": str(kernel / ".git"),
        "GIT_INDEX_FILE": str(tmp_path / "index"),
        "GIT_EXTERNAL_DIFF": "false",
        "GIT_DIFF_OPTS": "-u9",
    }
    run_import(tmp_path / "windows", "--apply", env=env)
    assert diff_of(tmp_path / "zstd.patch") == diff_of(reference.patch)
    trees = (
        git(repo, "rev-parse", "HEAD^{tree}") for repo in (tmp_path / "windows", reference.tree)
    )
    assert len(set(trees)) == 1
    assert git(kernel, "log", "--format=%s") == "Linux 6.12"
