"""What git refuses to say is no answer: freeze works all the same, or stops with git's reason."""

import os
import re
import shlex
import shutil

import pytest

from freeze_tool.audit.history import KernelHistory
from freeze_tool.check import candidates
from freeze_tool.git.command import GitError
from freeze_tool.git.repository import NO_FETCHING, Repository
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.diff import make_diff
from freeze_tool.recipe.load import load_recipe
from freeze_tool.review.submission import from_commit
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.locate import open_source
from tests.support.run import commit_all, freeze, git, snapshot

RULES = load_recipe()
HEADER = "".join(
    f"#define {macro} {number}\n"
    for macro, number in zip(RULES.lib.version_macros, (1, 5, 7), strict=True)
)
SOURCE = "lib/common/a.c"


def write(root, path, text):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)


def make_upstream(path):
    """Four commits, of which the first is tagged."""
    write(path, RULES.lib.version_header, HEADER)
    for number in range(4):
        write(path, SOURCE, f"int a = {number};\n")
        commit_all(path, f"Step {number}")
    git(path, "tag", "-am", "Release", "v1.5.7", "HEAD~3")
    git(path, "config", "uploadpack.allowFilter", "true")
    return path


def make_kernel(path):
    write(path, "include/linux/zstd.h", "int a;\n")
    for number in range(2):
        write(path, "lib/zstd/Makefile", f"# {number}\n")
        commit_all(path, f"Step {number}")
    return path


@pytest.fixture
def repo(tmp_path):
    return make_upstream(tmp_path / "upstream")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path / "cache"))


def source(spec):
    return open_source(str(spec), RULES.lib)


def clone(repo, *words):
    git(repo.parent, "clone", "-q", *words, f"file://{repo}", "clone")
    return repo.parent / "clone"


# The switch by which git's own tests pose as another user.
STRANGER = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}


@pytest.mark.parametrize("bare", [False, True], ids=["checkout", "bare"])
def test_an_upstream_of_another_owner(repo, tmp_path, bare):
    path = clone(repo, "--bare") if bare else repo
    words = ("--upstream", path, "--require-signature", "-o", tmp_path / "out")
    said = freeze("generate", *words, env=STRANGER, expect=2).err
    assert "dubious ownership" in said and f"--add safe.directory {path}`" in said
    assert "not signed" not in said


def test_a_kernel_of_another_owner(repo, tmp_path):
    words = ("--upstream", repo, "--kernel", make_kernel(tmp_path / "linux"))
    (tmp_path / "config").write_text(f"[safe]\ndirectory = {repo}\n")
    env = {**STRANGER, "GIT_CONFIG_GLOBAL": str(tmp_path / "config")}
    said = freeze("import", *words, "-o", tmp_path / "patch", env=env, expect=2).err
    assert f"--add safe.directory {tmp_path / 'linux'}`" in said


def test_a_damaged_repository_does_not_give_way_to_the_one_around_it(repo):
    inner = make_upstream(repo / "inner")
    (inner / ".git/HEAD").write_text("rubbish\n")
    with pytest.raises(GitError, match="not a git repository"):
        source(inner)


def test_a_kernel_history_that_cannot_be_read_is_not_an_empty_one(tmp_path):
    kernel = make_kernel(tmp_path / "linux")
    first = git(kernel, "rev-parse", "HEAD^")
    (kernel / ".git/objects" / first[:2] / first[2:]).unlink()
    with pytest.raises(GitError) as raised:
        KernelHistory(KernelTree.open(kernel), {}, RULES).since_arrival("include/linux/zstd.h")
    assert "git fsck" in raised.value.hint


@pytest.mark.parametrize("depth", [1, 2])
def test_a_range_that_a_shallow_clone_cuts(repo, depth):
    shallow = clone(repo, f"--depth={depth}")
    git(shallow, "fetch", "-q", "--depth=1", "origin", "tag", "v1.5.7")
    words = ("--upstream", shallow, "--range=v1.5.7..HEAD", "--stage=import")
    said = freeze("check", *words, expect=2).err
    assert "shallow clone" in said and "--unshallow" in said


def test_a_range_that_a_shallow_clone_holds(repo):
    found = candidates.commits_in(
        source(clone(repo, "--depth=3")), "HEAD~2..HEAD", first_parent=False
    )
    assert [title for _, title in found] == ["Step 2", "Step 3"]


@pytest.fixture
def git_3(tmp_path, monkeypatch):
    """The installed git with git 3's defaults. freeze clears variables, so a wrapper sets them."""
    wrapper = tmp_path / "bin/git"
    write(
        tmp_path,
        "bin/git",
        "#!/bin/sh\nexport GIT_DEFAULT_HASH=sha256 GIT_DEFAULT_REF_FORMAT=reftable\n"
        f'exec {shlex.quote(shutil.which("git"))} -c safe.bareRepository=explicit "$@"\n',
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")


def test_git_3_makes_the_same_diff(request):
    before = make_diff({"a.c": "int a;\n"}.get, {"a.c": "int b;\n"})
    request.getfixturevalue("git_3")
    assert make_diff({"a.c": "int a;\n"}.get, {"a.c": "int b;\n"}) == before


def test_git_3_reads_each_kind_of_upstream(git_3, tmp_path):
    repo = make_upstream(tmp_path / "upstream")
    for spec in (repo, clone(repo, "--bare"), f"file://{repo}"):
        found = source(spec)
        release = found.snapshot()
        assert (len(release.commit), release.files[SOURCE]) == (64, "int a = 0;\n")
        assert found.signature(release).description == "none, the tag is not signed"
        chosen = candidates.commits_in(found, "v1.5.7..main", first_parent=False)
        last = candidates.candidates(found, chosen, RULES)[-1]
        assert last.key == candidates.snapshot_key(source(repo).working_tree(), RULES)


def test_git_3_refreshes_the_cached_clone(git_3, tmp_path):
    repo = make_upstream(tmp_path / "upstream")
    source(f"file://{repo}")
    git(repo, "tag", "v1.5.8")
    assert source(f"file://{repo}").snapshot().name == "v1.5.8"


def test_git_3_reviews_a_commit_with_its_history(git_3, tmp_path):
    with from_commit(make_kernel(tmp_path / "linux"), "HEAD") as submission:
        assert submission.changes == {"lib/zstd/Makefile": "# 1\n"}
        assert [each.subject for each in Repository(submission.tree.root).log()] == ["Step 0"]


@pytest.mark.parametrize("leaving_out", ["blob:none", "tree:0"])
@pytest.mark.parametrize("what", ["--tag=v1.5.7", "--range=v1.5.7..HEAD"])
def test_a_partial_clone_is_never_filled(repo, leaving_out, what):
    partial = clone(repo, f"--filter={leaving_out}")
    objects = snapshot(partial / ".git/objects")
    said = freeze("check", "--upstream", partial, what, "--stage=import", expect=2).err
    assert "partial clone" in said
    assert snapshot(partial / ".git/objects") == objects

    git(partial, *re.search(r"`git (fetch .*)`", said)[1].split())
    assert source(partial).snapshot().files[SOURCE] == "int a = 0;\n"


def test_a_git_that_does_not_know_the_switch_fetches_nothing_either(repo, monkeypatch):
    monkeypatch.delitem(NO_FETCHING, "GIT_NO_LAZY_FETCH")
    partial = clone(repo, "--filter=blob:none")
    objects = snapshot(partial / ".git/objects")
    with pytest.raises(FreezeError) as raised:
        source(partial).snapshot().files[SOURCE]
    assert "partial clone" in raised.value.hint
    assert snapshot(partial / ".git/objects") == objects


def test_a_partial_clone_gives_what_it_has(repo):
    found = source(clone(repo, "--filter=blob:none")).snapshot("HEAD")
    assert found.files[SOURCE] == "int a = 3;\n"
