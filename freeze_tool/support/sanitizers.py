"""Check that a compiler has its sanitizers' runtime, which distributions package apart from it."""

from functools import cache

from freeze_tool.support import compilers, files
from freeze_tool.support.errors import FreezeError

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
        result = compilers.run(argv, cwd=folder, stdin=source.encode())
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
