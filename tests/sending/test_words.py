"""A message file as people save it."""

from datetime import UTC, datetime

import pytest

from freeze_tool.patch import mail
from freeze_tool.patch.reader import parse_patches
from freeze_tool.patch.series import Sending
from freeze_tool.patch.words import OwnWords, link, read_words
from freeze_tool.support.errors import FreezeError
from tests.support.run import commit_all, git

WHY = "Zoë needs it.\n\nFrom the notes: it is faster."


def read(tmp_path, data):
    (tmp_path / "why").write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_words(tmp_path / "why")


@pytest.mark.parametrize(
    "saved", [WHY, f"\ufeff{WHY}\n", f"\n\n{WHY}\n\n".replace("\n", " \r\n"), f"{WHY}\n---"]
)
def test_an_editors_habits_change_nothing(tmp_path, saved):
    assert read(tmp_path, saved) == OwnWords(WHY)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("", "why is empty"),
        ("\ufeff \r\n---\r\n", "why is empty"),
        (WHY.encode("utf-16"), "why:1: this is not UTF-8"),
        (b"Why.\nZo\xeb", "why:2: this is not UTF-8"),
        ("Why.\n\x1b[2J", "why:2: this line holds a control"),
        ("Why.\n\ndiff --git a/x b/x\n", "why:3: git or patch"),
        ("Why.\n  @@ -1 +1 @@\n", "why:2: git or patch"),
        ("Why.\n---\n--- a/x\n", "why:3: git or patch"),
        ("Why.\n12a13\n", "why:2: git or patch"),
        ("Why.\n-- >8 --\n", "why:2: .* scissors"),
        ("\nSubject: Mine\n\nWhy.", "why:2: .* mail header"),
        ("From: A <a@example.invalid>\n", "why:1: .* mail header"),
        ("Why.\n\nFreeze-Base: none\n", "why:3: .* provenance"),
    ],
)
def test_what_git_would_misread_is_refused_with_its_line(tmp_path, saved, cause):
    with pytest.raises(FreezeError, match=cause) as refusal:
        read(tmp_path, saved)
    assert refusal.value.hint


@pytest.mark.parametrize("url", ["example.org", "https://a b", "https://a\nCc: b", "file:///x"])
def test_a_link_is_one_web_address(url):
    with pytest.raises(FreezeError, match="not a web address"):
        link(url)


def test_each_part_lands_where_git_expects_it(tmp_path):
    risky = "From me Mon Sep 17 00:00:00 2001\n-----"
    own = read(tmp_path, f"{WHY}\n{risky}\n\nCc: B <b@example.invalid>\n---\nv2: rebased\n")
    step = mail.Step("Add a", "Generated.", {"a.c": "a\n"}, "Details.", [("Freeze-Key", "1")])
    sender = mail.Sender("A", "a@example.invalid", datetime.now(UTC))
    text = Sending(sender, own).series({}.get, [step]).mbox
    (tmp_path / "p").write_text(text)
    (tmp_path / "repo").mkdir()
    commit_all(tmp_path / "repo", "Start")
    git(tmp_path / "repo", "am", tmp_path / "p")
    assert git(tmp_path / "repo", "log", "-1", "--format=%b") == (
        f"{WHY}\n From me Mon Sep 17 00:00:00 2001\n -----\n\nGenerated.\n\n"
        "Freeze-Key: 1\nCc: B <b@example.invalid>"
    )
    assert "\n---\nv2: rebased\n\nDetails.\n\n a.c | 1 +\n" in text
    assert len(parse_patches(text, "p")) == 1
