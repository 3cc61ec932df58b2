import pytest

from freeze_tool.check.compiler import Flavour, Job, workshop
from freeze_tool.support.errors import FreezeError

GCC = Flavour("test", "gcc", ("-nostdinc", "-Iinclude", "-Wall"))
TREE = {
    "src/a.c": '#include "a.h"\n#if 0\n#include "b.h"\n#endif\nint a = A;\n',
    "src/b.c": '#include "b.h"\nint b(void) { int idle; return B; }\n',
    "include/a.h": "#define A 1\n",
    "include/b.h": "#define B 2\n",
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_CACHE_DIR", str(tmp_path))
    assert compiled({}) == 2


def compiled(changes, flavour=GCC):
    with workshop(TREE | changes, lambda _: None, 0) as shop:
        a, b = shop.build([Job(flavour, "src/a.c"), Job(flavour, "src/b.c")]).values()
        assert (shop.root / a.path).read_bytes().startswith(b"\x7fELF")
        assert "unused variable" in b.log
        return shop.compiled


def test_only_what_reads_a_changed_file_is_compiled():
    assert compiled({}) == 0
    assert compiled({"include/b.h": "#define B 3\n"}) == 1
    assert compiled({"include/c.h": ""}) == 0
    assert compiled({}) == 0


def test_a_new_header_that_is_found_first():
    assert compiled({"src/a.h": "#define A 5\n"}) == 1


def test_other_flags():
    assert compiled({}, GCC.plus("-O1")) == 2


def test_a_damaged_entry_is_rebuilt(tmp_path):
    entry = next((tmp_path / "check-objects").glob("*/*"))
    entry.write_bytes(entry.read_bytes()[:-9])
    assert compiled({}) == 1
    assert compiled({}) == 0


def test_a_compiler_that_cannot_work_is_not_blamed_on_the_source():
    with pytest.raises(FreezeError, match="gcc cannot build for test"):
        compiled({}, GCC.plus("-mno-such-machine"))


def test_a_full_disk_is_not_a_finding_and_a_string_about_one_is():
    full = GCC.plus("-Wp,-MD,/dev/full")
    with pytest.raises(FreezeError, match="No space left"):
        compiled({}, full)
    source = {"c.c": 'const char* c = wrong("error: No space left, out of memory");\n'}
    for compiler in ("gcc", "clang"):
        with workshop(source, lambda _: None, 0) as shop:
            (made,) = shop.build([Job(Flavour("test", compiler, ()), "c.c")]).values()
            assert (made.path, "c.c:1:" in made.log) == ("", True)
