"""Run a compiler or a linker, and tell a fault in the sources from trouble with the machine.

A failure has one of three causes, and only the first two say anything about the code:

    a.c:3:1: error: unknown type name 'foo'     the source, at a line
    a.s:9: Error: no such instruction           the source, with no line of it named
    cc1: out of memory allocating 65536 bytes   the machine

The third is raised as an error here, so that no caller can report it as a finding or cache it.
"""

import re
from functools import cache
from pathlib import Path

from freeze_tool.support import files, tools
from freeze_tool.support.errors import FreezeError

# These would add the user's own headers or flags, or change the look of a message.
_UNSET = dict.fromkeys(("CPATH", "C_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "GCC_COLORS"))
_TROUBLE = re.compile(
    r"\S.*: .*(No space left|Disk quota|File too large|out of memory|Cannot allocate memory"
    r"|Killed signal|Killed$|Error 137)"
)
_STRING = re.compile(r'"[^"]*"')


def machine_trouble(status: int, log: str) -> str:
    """Why the machine kept a program from finishing, or "" if it did not."""
    if not status:
        return ""
    for line in log.split("\n"):
        # A compiler quotes lines of source, whose strings may speak of memory too.
        if _TROUBLE.match(_STRING.sub("", line)):
            return line
    return f"it was killed by signal {-status}" if status < 0 else ""


def require_finished(result: tools.Result, program: str) -> None:
    """Raise if a program was killed or ran out of room."""
    if trouble := machine_trouble(result.status, result.err):
        raise FreezeError(f"{program} could not finish: {trouble}", "Free some memory or space.")


def run(argv: tools.Argv, *, cwd: Path | None = None, stdin: bytes = b"") -> tools.Result:
    """Run a compiler or a linker. If it returns a failure, the input or the flags caused it."""
    result = tools.run(argv, cwd=cwd, env=_UNSET, stdin=stdin)
    require_finished(result, Path(argv[0]).name)
    return result


def build(argv: tools.Argv, *, cwd: Path | None = None) -> None:
    """Compile or link one of freeze's own programs, where any failure is an error."""
    result = run(argv, cwd=cwd)
    if result.status:
        last_lines = "\n".join(result.err.strip().split("\n")[-10:])
        raise FreezeError(f"{Path(argv[0]).name} failed: {last_lines}")


def reason(log: str) -> str:
    """The line that best says why a compiler failed, for when it names no line of the source."""
    lines = log.strip().splitlines() or ["it failed"]
    found = next((line for line in lines if "error" in line.lower()), lines[0])
    # The assembler names its own temporary file, which means nothing to the reader.
    return re.sub(r"^\S+\.s:\d+: ", "", found)


# Check that a compiler has its sanitizers' runtime, which distributions package apart from it.


PACKAGES = {"clang": "libclang-rt-dev", "gcc": "gcc"}
# libFuzzer brings a main() of its own, and calls the other function.
_PLAIN = """
__attribute__((weak)) int main(void) { return 0; }
int LLVMFuzzerTestOneInput(const char *data, __SIZE_TYPE__ size) { return 0; }
"""
_HEADER = "#include <sanitizer/common_interface_defs.h>\n"


def _complaint(compiler: str, source: str, *flags: str) -> str:
    """Say why a program does not compile and link, or give "" if it does."""
    with files.scratch() as folder:
        argv = [compiler, *flags, "-xc", "-", "-o", "probe"]
        result = run(argv, cwd=folder, stdin=source.encode())
    if not result.status:
        return ""
    return result.err.strip().partition("\n")[0] or f"status {result.status}"


@cache
def require(compiler: str, sanitizers: str) -> None:
    """Stop unless the compiler can link with `sanitizers`, the word after `-fsanitize=`."""
    missing = _complaint(compiler, _HEADER + _PLAIN, f"-fsanitize={sanitizers}")
    if not missing:
        return
    if broken := _complaint(compiler, _PLAIN):
        raise FreezeError(
            f"{compiler} cannot build a program: {broken}",
            "Install libc's development files (on Debian: apt-get install libc6-dev).",
        )
    raise FreezeError(
        f"{compiler}'s sanitizer runtime is not installed ({missing})",
        f"Install it (on Debian: apt-get install {PACKAGES[compiler]}), "
        "or leave out the behaviour and fuzz stages with --stage import,proof,build.",
    )
