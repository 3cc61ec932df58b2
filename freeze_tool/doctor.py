"""Find which outside tools this machine has, and their versions."""

import re
from dataclasses import dataclass
from importlib import metadata

from freeze_tool.csource import formatter, libclang
from freeze_tool.libraries.program import program_of
from freeze_tool.recipe.places import libraries_in
from freeze_tool.support import compilers, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped


@dataclass(frozen=True)
class Found:
    name: str
    version: str
    """Empty if it is missing or does not run."""
    used_for: str
    installer: str
    package: str
    essential: bool


def _version(program: str | None, flag: str) -> str:
    try:
        result = tools.run([program, flag], timeout=20) if program else None
    except FreezeError:
        return ""
    if result is None or result.status in (126, 127):
        return ""
    number = re.search(r"\d+(?:\.\d+)+", result.out + result.err)
    return number[0] if number else "present"


def _program(tool: tools.Tool) -> Found:
    version = _version(tools.find(tool.name), tool.version_flag)
    essential = "import" in tool.used_for or tool.name == "git"
    return Found(tool.name, version, tool.used_for, "apt-get install", tool.package, essential)


def _package(name: str) -> Found:
    try:
        version = metadata.version(name)
        if name == "libclang":
            libclang.bindings()
        elif name == "clang-format":
            version = _version(str(formatter.executable()), "--version")
    except (ImportError, FreezeError):
        version = ""
    return Found(name, version, "import, generate, check", "pip install", name, essential=True)


def _sanitizer_runtime() -> Found:
    """Look for clang's sanitizer runtime, by linking against it."""
    try:
        compilers.require("clang", "memory")
        version = _version(tools.find("clang"), "--version")
    except FreezeError:
        version = ""
    package = compilers.PACKAGES["clang"]
    return Found("libclang-rt", version, "check", "apt-get install", package, essential=False)


def _of_libraries() -> list[tools.Tool]:
    """Each shipped library's own program."""
    programs = filter(None, map(program_of, libraries_in(shipped("rules"))))
    return [tools.Tool(each.name, each.name, "check, verify --boot") for each in programs]


def examine() -> list[Found]:
    packages = [_package(name) for name in ("GitPython", "libclang", "clang-format")]
    programs = tools.in_parallel(_program, [*tools.TOOLS, *_of_libraries()])
    return [*packages, *programs, _sanitizer_runtime()]
