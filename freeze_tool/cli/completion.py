"""Print a completion script, made from the commands' own options."""

import argparse
import shlex
from collections.abc import Iterable

from freeze_tool.cli import main
from freeze_tool.cli.console import Console

EXAMPLE = """
source <(freeze completion bash)     # or zsh
freeze completion fish | source
"""

_BASH = """\
_freeze() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} offer=
    if [ "$COMP_CWORD" -eq 1 ]; then
        offer={commands}
    else
        case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD-1]}} $word" in
{cases}
        esac
    fi
    COMPREPLY=($(compgen -W "$offer" -- "$word"))
}}
complete -o default -F _freeze freeze
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def _actions(command: str) -> list[argparse.Action]:
    return [action for action in main.command_parser(command)._actions if action.option_strings]


def _words(words: Iterable[str]) -> str:
    return shlex.quote(" ".join(words))


def _bash() -> str:
    cases = []
    for command in main.COMMANDS:
        actions = _actions(command)
        for action in (action for action in actions if action.choices):
            cases.append(
                f'"{command} {action.option_strings[-1]} "*) offer={_words(action.choices or ())};;'
            )
        flags = [flag for action in actions for flag in action.option_strings]
        cases.append(f'"{command} "*" -"*) offer={_words(flags)};;')
    body = "\n".join(f"        {case}" for case in cases)
    return _BASH.format(commands=_words(main.COMMANDS), cases=body)


def _fish() -> str:
    lines = []
    for command, summary in main.COMMANDS.items():
        lines.append(f"-f -n __fish_use_subcommand -a {command} -d {shlex.quote(summary)}")
        for action in _actions(command):
            flags = (
                f"-{'l' if f[1] == '-' else 's'} {f.lstrip('-')}" for f in action.option_strings
            )
            value = (
                f" -x -a {_words(action.choices)}"
                if action.choices
                else " -r" * (action.nargs != 0)
            )
            about = shlex.quote(action.help or "")
            lines.append(
                f"-n '__fish_seen_subcommand_from {command}' {' '.join(flags)}{value} -d {about}"
            )
    return "".join(f"complete -c freeze {line}\n" for line in lines)


def run(args: argparse.Namespace, console: Console) -> int:
    script = _fish() if args.shell == "fish" else _bash()
    if args.shell == "zsh":
        script = f"autoload -Uz compinit bashcompinit && compinit && bashcompinit\n{script}"
    console.result(script, {"ok": True, "script": script})
    return 0
