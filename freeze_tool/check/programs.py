"""Building and starting the harness under a sanitizer."""

from collections.abc import Mapping, Sequence
from functools import cache as memoised
from pathlib import Path

from freeze_tool.check import flavours, messages
from freeze_tool.check.compiler import Flavour, Job, Object, Workshop, check_surroundings
from freeze_tool.check.subject import Subject
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding, FreezeError

_COMMON = "allocator_may_return_null=0:handle_abort=0:color=never:symbolize=1"
_ENVIRONMENT = {
    # The harness itself stops at the first report, unless it is tracing a wrong byte.
    "ASAN_OPTIONS": f"{_COMMON}:detect_leaks=0:halt_on_error=0:suppress_equal_pcs=0"
    ":quarantine_size_mb=16:max_malloc_fill_size=4096",
    "UBSAN_OPTIONS": f"{_COMMON}:print_stacktrace=1",
    "MSAN_OPTIONS": _COMMON,
    "LD_PRELOAD": None,
}


def jobs(subject: Subject, flavour: Flavour, main: str) -> list[Job]:
    shared = [f"check/{name}" for name in subject.harness.sources]
    return [
        *(Job(flavour, path) for path in (*subject.sources, *shared, main)),
        Job(flavour.plus("-O2"), "check/runtime.c"),
        Job(flavours.hosted(flavour), "check/host.c"),
    ]


def assemble(
    shop: Workshop, subject: Subject, objects: Sequence[Object], name: str
) -> Path | list[Finding]:
    """The program, or why the sources do not make one."""
    if broken := [made for made in objects if not made.path]:
        if broken[0].job.source == "check/host.c":
            problem = f"the harness does not compile: {broken[0].log.strip().splitlines()[0]}"
            raise FreezeError(problem, "Install libc's headers (on Debian: libc6-dev).")
        return [finding for made in broken for finding in messages.diagnostics(made, subject)]
    flavour = objects[0].job.flavour
    flags = [flag for flag in flavour.flags if flag.startswith("-fsanitize=")]
    argv = [flavour.compiler, *flags, "-fuse-ld=lld", "-o", name, *(o.path for o in objects)]
    result = tools.run(argv, cwd=shop.root)
    check_surroundings(result, flavour.compiler)
    if not result.status:
        return shop.root / name
    said = [line.removeprefix("ld.lld: error: ") for line in result.err.strip().split("\n")]
    if problems := [line for line in said if line.startswith(("undefined sym", "duplicate sym"))]:
        hint = "The build stage names the place."
        return [Finding("link", f"with assertions on, {line}", hint=hint) for line in problems]
    hint = "`freeze doctor` says what is missing."
    raise FreezeError(f"cannot link for {flavour.name}: {said[0]}", hint)


@memoised
def _launcher() -> tuple[str, ...]:
    """Older sanitizers crash at random where the kernel randomises 32 bits of each address."""
    usable = tools.find("setarch") and not tools.run(["setarch", "-R", "true"]).status
    return ("setarch", "-R") if usable else ()


def start(
    program: Path,
    words: Sequence[str | Path],
    folder: Path,
    timeout: float,
    environment: Mapping[str, str] | None = None,
) -> tools.Result:
    folder.mkdir(exist_ok=True)
    argv = [*_launcher(), program, *words]
    return tools.run(argv, cwd=folder, env=_ENVIRONMENT | dict(environment or {}), timeout=timeout)
