"""A compiler's failure is blamed on the sources only when they caused it."""

import pytest

from freeze_tool.support import compilers
from freeze_tool.support.errors import FreezeError


def compile_text(compiler, text, *flags):
    argv = [compiler, *flags, "-c", "-xc", "-", "-o", "/dev/null"]
    return compilers.run(argv, stdin=text.encode())


@pytest.mark.parametrize(
    "line",
    [
        "gcc: fatal error: Killed signal terminated program cc1",
        "clang: error: unable to execute command: Killed",
        "cc1: out of memory allocating 65536 bytes after a total of 1048576 bytes",
        "virtual memory exhausted: Cannot allocate memory",
        "a.c:9:1: fatal error: error writing to /tmp/cc.s: No space left on device",
        "make[2]: *** [scripts/Makefile.build:229: lib/a.o] Error 137",
        "make[2]: *** [scripts/Makefile.build:229: lib/a.o] Killed",
    ],
)
def test_trouble_with_the_machine_is_named(line):
    log = f"a.c:1:1: warning: unused variable\n{line}\ncompilation terminated.\n"
    assert compilers.machine_trouble(1, log) == line
    assert compilers.machine_trouble(0, log) == ""


def test_a_program_that_is_killed_gives_no_answer():
    with pytest.raises(FreezeError, match="sh could not finish: it was killed by signal 9"):
        compilers.run(["sh", "-c", "kill -9 $$"])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_source_that_speaks_of_memory_is_still_at_fault(compiler, tmp_path):
    (tmp_path / "a.c").write_text('int a = b("zstd: out of memory"); /* No space left */\n')
    result = compilers.run([compiler, "-fsyntax-only", "a.c"], cwd=tmp_path)
    assert result.status and "zstd: out of memory" in result.err


def test_the_users_include_path_is_not_searched(monkeypatch, tmp_path):
    (tmp_path / "stray.h").touch()
    monkeypatch.setenv("CPATH", str(tmp_path))
    assert compile_text("gcc", "#include <stray.h>\n").status


def test_a_program_of_freezes_own_must_build(tmp_path):
    (tmp_path / "a.c").write_text("int main(void) { return absent; }\n")
    with pytest.raises(FreezeError, match=r"(?s)gcc failed: .*absent"):
        compilers.build(["gcc", "a.c"], cwd=tmp_path)


def test_the_assemblers_complaint_is_the_reason():
    result = compile_text("gcc", 'asm(".error \\"planted\\"");\n')
    assert compilers.reason(result.err) == "Error: planted"
