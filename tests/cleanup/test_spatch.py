"""The semantic patches alone, and what happens when spatch does not come through."""

import os
import re
import shutil
import subprocess

import pytest

from freeze_tool.cleanup import spatch
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped
from tests.cleanup.support import CASES, cleaned

GOOD = (CASES / "convert_fill_initialised.c").read_text()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def wrap_spatch(tmp_path, monkeypatch):
    """Put a script in front of the real spatch. It gives the file that counts its runs."""

    def install(first):
        script = tmp_path / "bin/spatch"
        script.parent.mkdir()
        real = shutil.which("spatch")
        script.write_text(f'#!/bin/sh\necho >> "{tmp_path}/runs"\n{first}\nexec {real} "$@"\n')
        script.chmod(0o755)
        monkeypatch.setenv("PATH", f"{script.parent}:{os.environ['PATH']}")
        return tmp_path / "runs"

    return install


@pytest.mark.parametrize("mode", ["report", "org", "context"])
def test_each_script_reports_candidates_alone(mode, tmp_path):
    for path in [*CASES.glob("convert_*"), CASES / "folios.c", CASES / "keep_pointer_escapes.c"]:
        shutil.copy(path, tmp_path)
    reported = {}
    for script in shipped("cocci").glob("*.cocci"):
        options = re.search(r"// Options: (.*)", script.read_text())[1].split()
        argv = ["spatch", "-D", mode, "--very-quiet", "--cocci-file", script]
        done = subprocess.run([*argv, *options, "--dir", tmp_path], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        reported[script.name] = set(re.findall(r"(\w+\.c)\b", done.stdout))
    assert reported[spatch.PAGE_SCRIPT] == {path.name for path in CASES.glob("convert_*")}
    assert reported[spatch.FOLIO_SCRIPT] == {"folios.c"}


def test_a_rewrite_that_the_guards_did_not_judge_is_refused(wrap_spatch):
    wrap_spatch(
        "sed -i 's/memset_page(page, offset, value/memset_page(page, value, offset/' *.cocci"
    )
    result, text = cleaned(GOOD)
    assert (text, result.left[0].reason) == (GOOD, "the semantic patch does not match this form")


def test_a_function_that_spatch_cannot_parse_is_listed():
    odd = GOOD.replace("mark_unused", "odd").replace(
        "kunmap(page);", "kunmap(page);\n\t({ if if; });"
    )
    result, _ = cleaned(odd + GOOD)
    assert [(left.function, left.reason) for left in result.left] == [
        ("odd", "spatch could not parse this function")
    ]
    assert [rewrite.function for rewrite in result.rewrites] == ["mark_unused"]


def test_a_timeout_costs_only_its_function_and_is_not_cached(wrap_spatch, monkeypatch, tmp_path):
    wrap_spatch(f'[ -e "{tmp_path}/fast" ] || ! grep -q 0x77 in/* || sleep 600')
    monkeypatch.setattr(spatch, "_seconds", lambda: 2)
    text = GOOD + GOOD.replace("mark_unused", "slow").replace("0xa5", "0x77")
    result, _ = cleaned(text)
    assert ("slow", "spatch timed out on this function") in [
        (x.function, x.reason) for x in result.left
    ]
    assert len(result.left) + len(result.rewrites) == 2
    (tmp_path / "fast").touch()
    monkeypatch.setattr(spatch, "_seconds", lambda: 60)
    assert len(cleaned(text)[0].rewrites) == 2


def test_a_broken_spatch_is_an_error(wrap_spatch):
    wrap_spatch("echo 'Fatal error: no standard.iso' >&2; exit 2")
    with pytest.raises(FreezeError, match=r"spatch failed .* no standard\.iso"):
        cleaned(GOOD)


def test_answers_are_cached_and_damage_is_repaired(wrap_spatch, tmp_path):
    runs = wrap_spatch("")
    first = cleaned(GOOD)[1]
    assert cleaned("int moved;\n" + GOOD)[1] == "int moved;\n" + first != GOOD
    assert runs.read_text() == "\n"
    (entry,) = (tmp_path / "cache/spatch").glob("*/*")
    entry.write_bytes(entry.read_bytes().replace(b"128", b"129"))
    assert cleaned("int other;\n" + GOOD)[1] == "int other;\n" + first
    assert runs.read_text() == "\n\n"


def test_spatch_gives_up_on_a_function_by_itself(monkeypatch):
    monkeypatch.setenv("FREEZE_SPATCH_TIMEOUT", "1")
    more = "".join(
        f"if (n & {i}) {{ q = kmap(other); memset(q, *q, n); kunmap(other); }}\n"
        for i in range(600)
    )
    slow = GOOD.replace("*page)", "*page, struct page *other, int n, char *q)")
    result, _ = cleaned(slow.replace("kunmap(page);", f"kunmap(page);\nwhile (n) {{\n{more}}}"))
    assert result.left[0].reason == "spatch timed out on this function"


def test_a_bad_timeout_is_refused(monkeypatch):
    monkeypatch.setenv("FREEZE_SPATCH_TIMEOUT", "soon")
    with pytest.raises(FreezeError, match="FREEZE_SPATCH_TIMEOUT is 'soon'"):
        cleaned(GOOD)
