"""Print one C file with its conditionals simplified.

Macros that are not named stay unknown. For every setting of those, the output
means what the input means.
"""

import argparse
import re
import sys
from pathlib import Path

from freeze_tool.cli.console import Console
from freeze_tool.csource.condition import UNDEFINED, Macro
from freeze_tool.csource.strip import strip
from freeze_tool.support import files, limits
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import decode

EXAMPLE = "freeze strip -U_MSC_VER -DZSTD_TRACE=0 lib/common/compiler.h"


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_$][\w$]*", text) or text == "defined":
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of a macro")
    return text


def _define(text: str) -> tuple[str, Macro]:
    name, equals, body = text.partition("=")
    return _name(name), Macro(True, body if equals else "1")


def _undefine(text: str) -> tuple[str, Macro]:
    return _name(text), UNDEFINED


def configure(parser: argparse.ArgumentParser) -> None:
    for flag, read, metavar, meaning in (
        ("-D", _define, "NAME[=VALUE]", "take the macro as defined, by default as 1"),
        ("-U", _undefine, "NAME", "take the macro as not defined"),
    ):
        parser.add_argument(
            flag, dest="macros", action="append", type=read, metavar=metavar, help=meaning
        )
    parser.add_argument("file", type=Path, metavar="FILE", help="a C file, or - for standard input")


def run(args: argparse.Namespace, console: Console) -> int:
    if str(args.file) == "-":
        data = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
        limits.check_size("standard input", len(data))
        text = decode(data)
    else:
        text = files.read_text(args.file)
    text = re.sub(r"\r(?!\n)", "\n", text)  # a lone CR ends a line for the compiler
    mark = "\ufeff" * text.startswith("\ufeff")
    try:
        result = mark + strip(text.removeprefix(mark), dict(args.macros or ()))
    except SourceError as error:
        raise error.in_file(str(args.file)) from error
    if console.as_json:
        console.result("", {"ok": True, "changed": result != text, "text": result})
    else:
        console.raw(result)
    return 0
