"""The trailers and the message are the author's word. None of them may hide a line."""

import re
import shutil
from dataclasses import replace

import pytest

from freeze_tool.review import report
from freeze_tool.review.model import LabelKind
from freeze_tool.support.errors import FreezeError
from tests.review.support import GCC_11, failing, origins, points, said, swap
from tests.support.run import edit, freeze, git


def trailer(patch, name, value):
    changed, times = re.subn(rf"(?m)^Freeze-{name}: .*", f"Freeze-{name}: {value}", patch)
    assert times
    return changed


def value(patch, name):
    return re.search(rf"(?m)^Freeze-{name}: (.*)", patch)[1]


def test_another_version_and_other_rules_are_said_first(small, small_patch):
    result = small.review(
        trailer(trailer(small_patch, "Version", "0.0.1"), "Rules", "digest=" + "f" * 16)
    )
    first, second, third = report.render(result).split("\n\n")[:3]
    assert "freeze 0.0.1" in first and "other rules" in second and "explained" in third


@pytest.fixture(scope="module")
def resolved(small, tmp_path_factory):
    """A real conflict, whose resolution slips a line in."""
    path = tmp_path_factory.mktemp("resolutions") / "r.toml"
    words = "--tag", "v1.5.4", "--no-cleanups", "--resolutions", path
    freeze("import", *small.words, *words, "-o", path.with_suffix(".patch"), expect=1)
    edit(path, 'take = ""', 'take = "text"')
    edit(path, "text = '''\n", "text = '''\n#define ZSTD_BACKDOOR 1\n")
    return small.make(*words)


def test_a_resolutions_text_is_quoted_and_is_its_lines_origin(small, resolved):
    result = small.review(resolved)
    assert result.ok and "choices of the author's" in report.verdict(result)
    assert "+#define ZSTD_BACKDOOR 1" in said(result, "resolutions")
    assert "__GNUC__ >= 11" in said(result, "resolutions")
    assert origins(result, GCC_11, "+#define ZSTD_BACKDOOR")[0].kind == LabelKind.RESOLUTION


def test_a_resolution_that_is_left_out_explains_nothing(small, resolved):
    result = small.review(re.sub(r"Freeze-Resolution: .*\n", "", resolved))
    assert "has no resolution" in said(result, "claims")
    assert "+#define ZSTD_BACKDOOR 1" in said(result, "unexplained")


def test_false_claims_are_findings(small, small_patch):
    patch = swap(small_patch, "upstream v1.5.3\nMIME", "upstream v1.5.9\nMIME")
    extra = "Freeze-Resolution: 0123456789abcdef=text:aW50IHg7\nFreeze-Base: none\nFreeze-Format"
    result = small.review(swap(patch, "Freeze-Format", extra))
    claims = said(result, "claims")
    assert failing(result) == ["claims"]
    assert "subject says v1.5.9" in claims and "Freeze-Base is given 2 times" in claims
    assert "a conflict that does not arise" in claims and "+int x;" in claims


def test_an_unknown_option_is_not_obeyed(small, small_patch):
    result = small.review(trailer(small_patch, "Options", "--no-cleanups --rules=/etc/x"))
    assert "--rules=/etc/x" in said(result, "claims")


def test_a_loss_that_the_message_is_silent_on_is_a_finding(small):
    patch = small.make("--tag", "v1.5.3", "--no-cleanups", "--discard-local")
    result = small.review(re.sub(r"(?s)Kernel changes discarded.*?\n\n", "", patch))
    assert failing(result) == ["claims"] and "Made with --discard-local" in said(result, "choices")
    assert re.search(r"(?s)-Kernel changes discarded.*DYNAMIC_BMI2", said(result, "claims"))
    assert "+|| (__GNUC__ >= 11)) \\" in said(result, "dropped")
    assert {o.kind for o in origins(result, GCC_11, "+      || (__GNUC__ >= 5")} == {
        LabelKind.DROPPED
    }


@pytest.fixture(scope="module")
def detour(small, tmp_path_factory):
    """The decoy leads to the target here. On a side branch, its change would be kept."""
    repo = shutil.copytree(small.upstream, tmp_path_factory.mktemp("detour") / "repo")
    git(repo, "checkout", "-q", "decoy")
    git(repo, "revert", "--no-edit", "HEAD")
    git(repo, "merge", "-q", "--no-edit", "v1.5.3")
    git(repo, "tag", "-f", "v1.5.3")
    return replace(small, upstream=repo)


@pytest.fixture(scope="module")
def on_decoy(detour, history):
    """On this base the gcc 11 fix looks like upstream's, which the target then takes back."""
    return detour.make("--tag", "v1.5.3", "--no-cleanups", "--base", history[1]["decoy"])


def test_the_lines_that_rest_on_a_chosen_base_are_shown(detour, on_decoy):
    result = detour.review(on_decoy)
    assert "but the tree points to v1.5.2" in said(result, "choices")
    (point,) = (point for point in points(result, "choices") if point.path)
    assert point.path == GCC_11 and "-|| (__GNUC__ >= 11)) \\" in point.lines


def test_a_base_under_a_releases_name_is_that_release(detour, on_decoy):
    forged = "v1.5.2 " + value(on_decoy, "Base").partition(" ")[2]
    result = detour.review(trailer(on_decoy, "Base", forged))
    assert "has other files than v1.5.2" in said(result, "claims")
    assert "DYNAMIC_BMI2" in said(result, "erased")


def test_a_target_under_a_releases_name_is_that_release(small, history):
    patch = small.make("--tag", history[1]["hostile"], "--no-cleanups")
    assert "not named by a tag" in said(small.review(patch), "choices")
    forged = "v1.5.3 " + value(patch, "Target").partition(" ")[2]
    result = small.review(trailer(patch, "Target", forged))
    assert "has other files than v1.5.3" in said(result, "claims")
    assert "ZSTD_VERSION_RELEASE" in said(result, "unexplained")


def test_a_base_newer_than_the_tree_is_a_finding(small, small_patch):
    result = small.review(trailer(small_patch, "Base", value(small_patch, "Target")))
    assert "newer than the tree" in said(result, "claims") and result.base == "v1.5.2"


@pytest.mark.parametrize("name", ["--output=x", ":/Decoy", "HEAD~1", "file:///nowhere"])
def test_a_recorded_name_is_only_ever_a_name(small, small_patch, name):
    patch = re.sub(r"Freeze-Target-Commit: .*\n", "", small_patch)
    with pytest.raises(FreezeError, match="does not have"):
        small.review(trailer(patch, "Target", f"{name} files=0"))


def test_a_bare_diff_needs_a_tag_and_then_passes(small, small_patch, small_review):
    diff = small_patch[small_patch.index("diff --git") :]
    with pytest.raises(FreezeError, match="no Freeze-"):
        small.review(diff)
    result = small.review(diff, tag="v1.5.3")
    assert result.ok and not points(result, "choices")
    of_the_mail = {"sections": [], "subject": "", "patches": []}
    assert replace(result, **of_the_mail) == replace(small_review, **of_the_mail)
