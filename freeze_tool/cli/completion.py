"""Print a completion script, made from the commands' own options."""

import argparse
import shlex

import shtab

from freeze_tool.cli import main
from freeze_tool.cli.console import Console

EXAMPLE = """
source <(freeze completion bash)     # or zsh
freeze completion fish | source
"""

# shtab's script for zsh is made for `eval` after compinit, and ours is to work with `source`.
_ZSH = """\
(( $+functions[compdef] )) || {{ autoload -Uz compinit && compinit }}
eval {script}
compdef _shtab_freeze freeze
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def _every_command() -> argparse.ArgumentParser:
    """Build one parser for all commands. A normal run builds only that of its own command."""
    whole = argparse.ArgumentParser(prog="freeze")
    commands = whole.add_subparsers()
    for name, summary in main.COMMANDS.items():
        own = main.command_parser(name)
        for action in own._actions:
            if action.nargs != 0 and not action.choices:
                action.complete = shtab.FILE  # type: ignore[attr-defined]
        commands.add_parser(name, help=summary, parents=[own], add_help=False)
    return whole


def run(args: argparse.Namespace, console: Console) -> int:
    script = shtab.complete(_every_command(), args.shell)
    if args.shell == "zsh":
        script = _ZSH.format(script=shlex.quote(script))
    console.result(script, {"ok": True, "script": script})
    return 0
