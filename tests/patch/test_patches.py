import base64
import quopri
from datetime import UTC, datetime

import pytest

from freeze_tool.patch import diff, mail
from freeze_tool.patch.diff import make_diff
from freeze_tool.patch.provenance import Provenance, Ref, read_provenance
from freeze_tool.patch.reader import parse_patches
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import decode, encode
from tests.support.run import commit_all, git, snapshot

AUTHOR = mail.Sender("Zoë", "z@example.invalid", datetime.fromtimestamp(0, UTC))
BEFORE = {"a.c": "one\n\ntwo\n-- \n", "gone.c": "x\n", "no end.c": "a"}
CHANGES = {"a.c": "one\n\nthr\udce9e\f\n", "gone.c": None, "no end.c": "b", "new/é.c": "y\n"}
# What release 0.1.0 wrote into users' commits. It must always be readable.
FORMAT_1 = """\
Freeze-Format: 1
Freeze-Version: 0.1.0
Freeze-Rules: c8d23546142b9a55
Freeze-Base: v1.5.2 - 658ee94d9b934142
Freeze-Target: v1.5.7 1aba313261968832104121131da9a82c68b27a12 bb6ab2c947059463
Freeze-Options: --prefer=kernel --no-cleanups
Freeze-Resolution: 36bb4ee35ee4c744 upstream
Freeze-Resolution: 8ae05d32fc89410e text I2RlZmluZSBaU1REX1JPV19IQVNIX0NB
Freeze-Resolution: 8ae05d32fc89410e text Q0hFX1NJWkUgMgo=
"""


def rendered(subject="Change", body="Why."):
    return mail.render(mail.Mail(AUTHOR, subject, body, make_diff(BEFORE.get, CHANGES)))


def encoded(name, encoder):
    head, _, body = rendered().partition("\n\n")
    return f"{head.replace('8bit', name)}\n\n{decode(encoder(encode(body)))}"


@pytest.mark.parametrize(
    "text",
    [
        rendered,
        lambda: rendered().replace("\n", "\r\n"),
        lambda: rendered().replace("\n \n", "\n\n"),
        lambda: encoded("base64", base64.encodebytes),
        lambda: encoded("quoted-printable", quopri.encodestring),
        lambda: make_diff(BEFORE.get, CHANGES).text,
    ],
    ids=["plain", "crlf", "trimmed", "base64", "quoted-printable", "bare"],
)
def test_what_is_written_is_read_back(text):
    (patch,) = parse_patches(text(), "p")
    assert diff.apply(BEFORE.get, patch.files) == CHANGES


def test_hostile_words_become_no_header_and_no_diff(tmp_path):
    body = (
        "Why.\n---\ndiff --git a/evil b/evil\nnew file mode 100644\nFrom x Mon Sep 17 00:00:00 2001"
    )
    text = rendered("é\nBcc: evil@example.invalid", body)
    repo = tmp_path / "repo"
    repo.mkdir()
    for name, content in BEFORE.items():
        (repo / name).write_text(content)
    commit_all(repo, "Before")
    (tmp_path / "p").write_bytes(encode(text))
    git(repo, "am", tmp_path / "p")
    assert "\nBcc:" not in text
    assert git(repo, "log", "-1", "--format=%an|%s") == "Zoë|é Bcc: evil@example.invalid"
    assert snapshot(repo) == {path: encode(new) for path, new in CHANGES.items() if new}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("--- a/../x\n+++ b/../x\n@@ -0,0 +1 @@\n+a\n", "p:1: the patch names"),
        ("--- /dev/null\n+++ b/.git/hooks/x\n@@ -0,0 +1 @@\n+a\n", "not a file inside the tree"),
        ("diff --git a/l b/l\nnew file mode 120000\n", "a link"),
        ("--- a/a.c\n+++ b/a.c\n@@ -1,3 +1,3 @@\n one\n", "does not match its header"),
        ("--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-other\n+b\n", "does not apply to a.c:1"),
    ],
)
def test_a_bad_patch_is_refused(text, words):
    with pytest.raises(FreezeError, match=words):
        diff.apply(BEFORE.get, parse_patches(text, "p")[0].files)


def test_provenance_format_1():
    found = read_provenance(FORMAT_1 + "Reviewed-by: a <a@example.invalid>\n")
    assert found == Provenance(
        Ref("v1.5.7", "1aba313261968832104121131da9a82c68b27a12", "bb6ab2c947059463"),
        Ref("v1.5.2", "", "658ee94d9b934142"),
        "0.1.0",
        "c8d23546142b9a55",
        ("--prefer=kernel", "--no-cleanups"),
        (
            ("36bb4ee35ee4c744", "upstream", ""),
            ("8ae05d32fc89410e", "text", "#define ZSTD_ROW_HASH_CACHE_SIZE 2\n"),
        ),
        format=1,
    )


@pytest.mark.parametrize(
    ("old", "new"), [("Format: 1", "Format: 3"), ("1aba", "--all"), ("Q0hF", "!")]
)
def test_provenance_that_cannot_be_read_is_not_guessed_at(old, new):
    with pytest.raises(FreezeError):
        read_provenance(FORMAT_1.replace(old, new))
