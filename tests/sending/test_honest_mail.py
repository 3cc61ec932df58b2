"""Mail as real tools write it reviews clean, and none of its forms can hide a change."""

import base64
import os
import quopri
import re
import subprocess
import sys
import time
from email import message_from_string
from pathlib import Path

import pytest

from freeze_tool import __version__
from freeze_tool.support.errors import FreezeError
from tests.review.support import World, failing, said, swap
from tests.support import inputs
from tests.support.run import commit_all, edit, git

UNPACK = "lib/toy/unpack.c"
CHECK = "run == 0 || run > room - made"
KEPT = "- lib/toy/pack.c: TOY_pack\n"


@pytest.fixture
def own(sent, tmp_path):
    """A copy of the toy that a test may change."""
    return sent.copy(tmp_path / "toy")


def world(toy):
    return World(toy.upstream, toy.kernel, toy.root, toy.recipe)


def assert_only_the_honest_one_passes(reviewed, text):
    result = reviewed(text)
    assert result.ok, [said(result, name) for name in failing(result)]
    assert "unexplained" in failing(reviewed(text.replace(CHECK, "run > room - made + 1")))
    assert failing(reviewed(swap(text, KEPT.strip(), "- Nothing."))) == ["claims"]
    return result


@pytest.mark.parametrize("above", ["the details", "the diffstat"])
def test_a_changelog_that_its_own_line_closes(sent, reviewed, above):
    patch, changes = sent.patch.read_text(), "Changes in v2:\n- Say why.\n---\n"
    if above == "the details":
        patch = swap(patch, "v2: rebased\n", changes)
    else:
        patch = re.sub(r"(?m)^(?= \S+ +\| )", f"---\n{changes}", patch, count=1)
    result = assert_only_the_honest_one_passes(reviewed, patch)
    assert "Say why" in said(result, "words")
    assert failing(reviewed(swap(patch, " files changed", "0 files changed"))) == ["claims"]


def signed(patch, armoured):
    """Lay a mail out as RFC 3156 has it."""
    head, _, body = patch.partition("\n\n")
    kind = 'multipart/signed; micalg=pgp-sha256; protocol="application/pgp-signature"; boundary=b'
    head = re.sub(r"(?s)Content-Type:.*", f"Content-Type: {kind}", head)
    return (
        f"{head}\n\n--b\nContent-Type: text/plain; charset=utf-8\n"
        "Content-Transfer-Encoding: quoted-printable\n\n"
        f"{quopri.encodestring(body.encode()).decode()}\n"
        '--b\nContent-Type: application/pgp-signature; name="signature.asc"\n\n'
        f"-----BEGIN PGP SIGNATURE-----\n\n{armoured}=AbCd\n-----END PGP SIGNATURE-----\n\n--b--\n"
    )


def test_a_pgp_mime_signature(sent, reviewed):
    armoured = "+" + base64.encodebytes(bytes(range(200))).decode()
    result = assert_only_the_honest_one_passes(
        lambda text: reviewed(signed(text, armoured)), sent.patch.read_text()
    )
    assert not said(result, "remarks")
    for hidden in ("+int hidden;\n", "12d\n"):
        assert failing(reviewed(signed(sent.patch.read_text(), hidden))) == ["form"]


@pytest.fixture(scope="module")
def rerolled(sent, tmp_path_factory):
    """The import, committed, beside a branch with a first version that had one line wrong."""
    toy = sent.copy(tmp_path_factory.mktemp("rerolled") / "toy")
    git(toy.kernel, "am", toy.patch)
    git(toy.kernel, "checkout", "-qb", "v1")
    edit(toy.kernel / UNPACK, CHECK, "!run || run > room - made")
    git(toy.kernel, "commit", "-qa", "--amend", "--no-edit")
    git(toy.kernel, "checkout", "-q", "main")
    return toy


def second_version(toy, *words):
    return git(toy.kernel, "format-patch", "-1", "-v2", "--stdout", *words) + "\n"


@pytest.mark.parametrize("cover", [(), ("--cover-letter",)], ids=["alone", "in the cover"])
@pytest.mark.parametrize("option", ["--interdiff=v1", "--range-diff=v1~..v1"])
def test_a_comparison_with_the_first_version(rerolled, reviewed, option, cover):
    text = second_version(rerolled, option, *cover)
    assert "!run" in text
    assert_only_the_honest_one_passes(reviewed, text)


@pytest.mark.parametrize("cover", [(), ("--cover-letter",)], ids=["alone", "in the cover"])
def test_an_interdiff_that_brings_a_line_of_its_own(rerolled, reviewed, cover):
    text = swap(second_version(rerolled, "--interdiff=v1", *cover), CHECK, "run > room")
    assert failing(reviewed(text)) == ["form"]


def test_an_interdiff_that_would_double_a_line(sent, rerolled, reviewed):
    lines = (rerolled.kernel / UNPACK).read_text().splitlines()
    at = next(number for number, line in enumerate(lines, 1) if CHECK in line)
    diff = [f"--- a/{UNPACK}", f"+++ b/{UNPACK}", f"@@ -{at},1 +{at},2 @@"]
    diff += [f" {lines[at - 1]}", f"+{lines[at]}"]
    block = "Interdiff against v1:\n" + "".join(f"  {line}\n" for line in diff)
    assert failing(reviewed(swap(sent.patch.read_text(), "v2: rebased\n", block))) == ["form"]


@pytest.mark.parametrize("words", [(), ("--stat", "-p", "--format=fuller", "--decorate")])
def test_the_output_of_git_show(rerolled, reviewed, words):
    text = git(rerolled.kernel, "show", *words) + "\n"
    result = assert_only_the_honest_one_passes(reviewed, text)
    assert result.subject == "toy: Import upstream v1.1.0"


def test_a_diff_in_a_message_or_a_header_is_found(sent, rerolled, reviewed):
    hidden = "    --- a/x.c\n    +++ b/x.c\n    @@ -0,0 +1 @@\n    +int hidden;\n"
    shown = swap(git(rerolled.kernel, "show") + "\n", "    We need", f"{hidden}    We need")
    mailed = swap(sent.patch.read_text(), "\n\nWe need", f"\n\nDate: today\n{hidden}\nWe need")
    for text in (shown, mailed):
        assert "patch(1) would apply" in said(reviewed(text), "form")


def test_utf_16_is_named(sent, tmp_path):
    with pytest.raises(FreezeError, match="UTF-16"):
        World(sent.upstream, sent.kernel, tmp_path).submit(sent.patch.read_text().encode("utf-16"))


@pytest.mark.parametrize("source", ["one patch", "series"])
def test_a_series_that_b4_prepared_and_rerolled(own, source):
    def b4(*words, **settings):
        home = {"HOME": str(own.root), "XDG_CACHE_HOME": "", "XDG_DATA_HOME": ""}
        home = {name: value or str(own.root / name) for name, value in home.items()}
        done = subprocess.run(
            [Path(sys.executable).with_name("b4"), "--offline-mode", *words],
            cwd=own.kernel,
            env={**os.environ, **inputs.GIT_ENV, **home, **settings},
            input="\n",
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr

    git(own.kernel, "config", "user.name", inputs.GIT_ENV["GIT_AUTHOR_NAME"])
    git(own.kernel, "config", "user.email", inputs.GIT_ENV["GIT_AUTHOR_EMAIL"])
    b4("prep", "--new", "toy-update", "--fork-point", "main")
    patches = sorted((own.root / "series").iterdir())[1:] if source == "series" else [own.patch]
    git(own.kernel, "am", *patches)
    (own.root / "letter").write_text("toy: Update\n\nWe need it.\n\nTo: list@example.invalid\n")
    b4("prep", "--edit-cover", GIT_EDITOR=f"cp {own.root / 'letter'}")
    # b4 rerolls once it has sent a version. This sendmail only writes to a file.
    sendmail = own.root / "sendmail"
    sendmail.write_text(f"#!/bin/sh\ncat >> {own.root / 'v1.mbox'}\n")
    sendmail.chmod(0o755)
    git(own.kernel, "config", "sendemail.smtpServer", sendmail)
    git(own.kernel, "config", "b4.prep-pre-flight-checks", "disable-all")
    b4("send", "--no-sign")
    b4("prep", "--edit-cover", GIT_EDITOR="sed -i s/EDITME/Changed/")
    b4("send", "--no-sign", "--output-dir", own.root / "out")
    git(own.kernel, "checkout", "-q", "main")

    mails = [path.read_text() for path in sorted((own.root / "out").iterdir())]
    assert "[PATCH v2" in message_from_string(mails[0])["Subject"] and "Changes in v2" in mails[0]
    own.run("review", "--patch", own.root / "out", expect=0)
    for path in (own.root / "out").iterdir():
        path.write_text(path.read_text().replace(CHECK, "run > room - made + 1"))
    own.run("review", "--patch", own.root / "out", expect=1)


def unrelated_change(toy, monkeypatch):
    """Commit to a file that the patch does not touch, a day after the patch was made."""
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 86_400} +0000")
    with (toy.kernel / "lib/toy/pack.c").open("a") as stream:
        stream.write("\nint TOY_later(void)\n{\n    return 1;\n}\n")
    commit_all(toy.kernel, "Add a later function")


def test_a_tree_that_has_moved_on(own, monkeypatch):
    patch = own.patch.read_text()
    unrelated_change(own, monkeypatch)
    result = assert_only_the_honest_one_passes(world(own).review, patch)
    assert "has moved on" in result.caveats[0] and "Add a later function" in result.caveats[0]
    assert "TOY_later" in said(result, "outdated")


def test_a_base_commit_tells_where_the_tree_was_whatever_the_date(own, monkeypatch):
    base = f"\nbase-commit: {git(own.kernel, 'rev-parse', 'HEAD')}\n-- \nfreeze\n"
    patch = re.sub("\nDate: .*", "", swap(own.patch.read_text(), "\n-- \nfreeze\n", base))
    unrelated_change(own, monkeypatch)
    assert world(own).review(patch).ok


def test_a_tree_that_has_moved_on_so_that_the_diff_is_outdated(own):
    own.commit_kernel("Check the room otherwise", UNPACK, "run > room - made", "made + run > room")
    result = world(own).review(own.patch.read_text())
    assert not result.ok
    assert "has moved on" in result.caveats[0] and "Make it again" in result.caveats[0]


def test_another_versions_patch_that_differs_says_first_how_to_review_it(sent, reviewed):
    patch = sent.patch.read_text().replace(f" {__version__}", " 0.0.1")
    assert "makes the same diff" in reviewed(patch).caveats[0]
    first = reviewed(swap(patch, CHECK, "run > room")).caveats[0]
    assert "freeze 0.0.1 made it" in first and "old/bin/freeze" in first
