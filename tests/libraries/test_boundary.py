"""The engine names no library: not in a name, a string or a comment."""

import ast
import re
from pathlib import Path

import pytest

import freeze_tool
from freeze_tool.recipe.places import libraries_in
from freeze_tool.support.files import shipped

PACKAGE = Path(freeze_tool.__file__).parent
NAMES = re.compile("|".join([*libraries_in(shipped("rules")), "zstandard"]), re.IGNORECASE)
TARBALL = {"upstream/plain.py": 'tools.spawn(["zstd", "-dc"'}
"""A .tar.zst is unpacked by the program of that name, whatever library it holds."""


def help_texts(module):
    """The nodes of a command's module that --help prints."""
    if ast.get_docstring(module):
        yield module.body[0]
    for node in ast.walk(module):
        if isinstance(node, ast.keyword) and node.arg in ("help", "description"):
            yield node.value
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in ("EXAMPLE", "COMMANDS"):
            yield node.value


def mentions(path, source):
    """The lines of a file of the package that name a library, and may not."""
    if path.startswith("libraries/"):
        return []
    if path in TARBALL:
        source = source.replace(TARBALL[path], "", 1)
    lines = source.split("\n")
    for node in help_texts(ast.parse(source)) if path.startswith("cli/") else ():
        for text in ast.walk(node):
            if isinstance(text, ast.Constant):
                blank(lines, text)
    return [f"{path}:{n}: {line.strip()}" for n, line in enumerate(lines, 1) if NAMES.search(line)]


def blank(lines, node):
    for number in range(node.lineno, node.end_lineno + 1):
        line = lines[number - 1].encode()  # ast counts columns in bytes
        start = node.col_offset if number == node.lineno else 0
        end = node.end_col_offset if number == node.end_lineno else len(line)
        lines[number - 1] = (line[:start] + b" " * (end - start) + line[end:]).decode()


def test_the_engine_names_no_library():
    found = []
    for file in sorted(PACKAGE.rglob("*.py")):
        path = file.relative_to(PACKAGE).as_posix()
        found += mentions(path, file.read_text())
        assert path.startswith("libraries/") or not NAMES.search(path)
    assert found == []


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("merge/file.py", "def zstd_callers(): ..."),
        ("merge/file.py", 'name = f"{folder}/ZSTD_free"'),
        ("merge/file.py", "size = 1  # as Zstandard has it"),
        ("merge/file.py", '"""Merging zstd."""'),
        ("merge/file.py", 'add(help="zstd")'),
        ("cli/check.py", 'add("--name", default="zstd", help="such as zstd")'),
        ("cli/check.py", 'def run():\n    """For zstd."""'),
        ("upstream/plain.py", 'folder = "lib/zstd"'),
    ],
)
def test_a_planted_name_is_found(path, source):
    assert len(mentions(path, source)) == 1


def test_help_texts_may_name_one():
    source = '"""For zstd."""\nEXAMPLE = "freeze zstd"\nadd(help="é zstd" " or zstd")'
    assert mentions("cli/check.py", source) == []
