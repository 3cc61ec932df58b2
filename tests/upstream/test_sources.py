"""Every kind of source gives the same release, and none can reach outside itself."""

import io
import os
import shutil
import subprocess
import tarfile

import pytest

from freeze_tool.recipe.load import load_recipe
from freeze_tool.support import limits
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.locate import open_source
from tests.support import inputs
from tests.support.importing import release_copy, small_upstream
from tests.support.run import commit_all, freeze, git, snapshot

RULES = load_recipe()


def digest(spec, ref=None, **how):
    return open_source(str(spec), RULES.lib, **how).snapshot(ref).digest(RULES)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def repo(tmp_path):
    return small_upstream(tmp_path / "zstd é", "1.5.7")


@pytest.mark.parametrize("suffix", ["tar", "tar.gz", "tar.xz", "tar.zst"])
@pytest.mark.parametrize("top", ["zstd-1.5.7", "."])
def test_tarballs(tmp_path, suffix, top):
    release_copy("1.5.7", tmp_path / "in" / top)
    subprocess.run(
        ["tar", "-caf", f"../z.{suffix}", top],
        cwd=tmp_path / "in",
        check=True,
        env={**os.environ, "XZ_OPT": "-0"},
    )
    archive = tmp_path / f"z.{suffix}"
    assert digest(archive, "1.5.7") == digest(inputs.upstream(), "v1.5.7")

    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 1024 * 512])
    with pytest.raises(FreezeError, match="as a tarball"):
        digest(archive)


def test_checkouts_are_read_and_not_touched(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, "bare")
    git(repo, "worktree", "add", "-q", "--detach", tmp_path / "worktree")
    (repo / "lib/zstd.h").write_text("not committed")
    before = {path: path.stat().st_mtime_ns for path in repo.rglob("*")}
    found = {digest(path) for path in (repo, tmp_path / "bare", tmp_path / "worktree")}
    assert found == {digest(inputs.release("1.5.7"))}
    assert {path: path.stat().st_mtime_ns for path in repo.rglob("*")} == before


def test_the_default_is_the_newest_release_by_number(repo):
    for tag in ("v1.10.0", "v1.9.0", "v1.11.0-kernel", "vxyz"):
        git(repo, "tag", tag)
    assert open_source(str(repo), RULES.lib).snapshot().name == "v1.10.0"


def test_a_url_is_cached_refreshed_and_reused_offline(repo, tmp_path):
    url = f"file://{repo}"
    first = digest(url)
    (repo / "lib/common/new.h").write_text("int a;\n")
    commit_all(repo, "More")
    git(repo, "tag", "v1.5.8")
    assert digest(url) != first

    repo.rename(tmp_path / "gone")
    warnings = []
    assert digest(url, "v1.5.7", warn=warnings.append) == first
    assert not warnings
    assert digest(url, warn=warnings.append) != first
    assert "using the copy in the cache" in warnings[0]


def test_a_damaged_clone_is_made_again(repo, tmp_path):
    first = digest(f"file://{repo}")
    (pack,) = (tmp_path / "cache").rglob("*.pack")
    pack.chmod(0o644)
    pack.write_bytes(pack.read_bytes()[:1000])
    assert digest(f"file://{repo}", "v1.5.7") == first


@pytest.mark.parametrize("spec", ["ext::sh -c id", "--upload-pack=id", "", "file:///no/such/place"])
def test_what_is_no_source(spec):
    with pytest.raises(FreezeError, match=r"does not exist|cannot clone"):
        digest(spec)


def test_a_link_is_never_followed_out(repo, tmp_path):
    (tmp_path / "secret").write_text("secret")
    (repo / "lib/common/link.h").symlink_to(tmp_path / "secret")
    commit_all(repo, "A link")
    folder = shutil.copytree(repo / "lib", tmp_path / "plain/lib", symlinks=True).parent
    with tarfile.open(tmp_path / "z.tar", "w") as archive:
        archive.add(folder, "zstd")
    for spec, ref in ((repo, "HEAD"), (folder, None), (tmp_path / "z.tar", None)):
        with pytest.raises(FreezeError, match=r"link\.h is a link"):
            digest(spec, ref)


@pytest.mark.parametrize(
    ("name", "size", "words"),
    [
        ("../lib/zstd.h", 1, "outside the archive"),
        ("/lib/zstd.h", 1, "outside the archive"),
        ("lib/zstd.h", limits.FILE_BYTES + 1, "limit of 16 MiB"),
        ("padding", limits.ARCHIVE_BYTES + 1, "limit of 1024 MiB"),
    ],
)
def test_a_hostile_tarball_is_refused_from_its_headers(tmp_path, name, size, words):
    member = tarfile.TarInfo(name)
    member.size = size
    (tmp_path / "z.tar").write_bytes(member.tobuf() + bytes(4096))
    with pytest.raises(FreezeError, match=words):
        digest(tmp_path / "z.tar")


def test_too_many_members(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 3)
    with tarfile.open(tmp_path / "z.tar", "w") as archive:
        for number in range(4):
            archive.addfile(tarfile.TarInfo(str(number)), io.BytesIO())
    with pytest.raises(FreezeError, match="limit of 3 members"):
        digest(tmp_path / "z.tar")


def test_signatures(repo, tmp_path_factory, tmp_path, monkeypatch):
    signer, stranger = (tmp_path_factory.mktemp("gpg") for _ in range(2))
    monkeypatch.setenv("GNUPGHOME", str(signer))
    key = ["--batch", "--passphrase=", "--quick-generate-key", "tests@example.invalid", "ed25519"]
    try:
        subprocess.run(["gpg", *key], check=True, capture_output=True)
        git(repo, "tag", "-f", "-u", "tests@example.invalid", "-m", "Signed", "v1.5.7")
    finally:
        subprocess.run(["gpgconf", "--kill", "all"], check=True)
    git(repo, "update-ref", "refs/tags/v1.5.6", "refs/tags/v1.5.7")
    (tmp_path / "forged").write_text(
        git(repo, "cat-file", "tag", "v1.5.7").replace("v1.5.7", "v1.5.5") + "\n"
    )
    git(
        repo,
        "update-ref",
        "refs/tags/v1.5.5",
        git(repo, "hash-object", "-wt", "tag", tmp_path / "forged"),
    )

    def generate(tag, home, expect):
        words = ("--upstream", repo, "--tag", tag, "--require-signature", "-o", tmp_path / "out")
        return freeze("generate", *words, env={"GNUPGHOME": str(home)}, expect=expect).text

    assert "not in the keyring" in generate("v1.5.7", stranger, 2)
    assert "another name" in generate("v1.5.6", signer, 2)
    assert "BAD, it does not match" in generate("v1.5.5", signer, 2)
    assert not (tmp_path / "out").exists()
    assert "good, made by key" in generate("v1.5.7", signer, 0)
    assert snapshot(tmp_path / "out")
