"""Find which options a tree has, and which of them get a file compiled.

An option is written `NAME=value`. A `?` after it means "if this tree has it and allows it". A
`!` means "even if it has no prompt", for which a symbol of our own selects it.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from freeze_tool.csource.branches import lines_naming, stretches
from freeze_tool.csource.condition import Macros
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import tidy

_OPTION = re.compile(r"(\w+)=(\w+)(!?)(\??)", re.ASCII)
_NAMES = re.compile(r"CONFIG_(\w+)")
_PROMPT = re.compile(r"""(?:bool|tristate|prompt|int|hex|string)\s+["']""")


@dataclass(frozen=True)
class Option:
    name: str
    value: str
    forced: bool
    optional: bool

    @classmethod
    def parse(cls, text: str) -> "Option":
        match = _OPTION.fullmatch(text.removeprefix("CONFIG_"))
        if not match:
            raise FreezeError(f"cannot read the option {text!r}", "Write it as NAME=y.")
        return cls(match[1], match[2], bool(match[3]), bool(match[4]))


@dataclass
class ConfigOption:
    prompt: bool = False
    needs: list[str] = field(default_factory=list)
    selects: list[str] = field(default_factory=list)
    """Those that it selects under no condition."""
    in_lib: bool = False
    has_default: bool = False

    @property
    def is_library(self) -> bool:
        """Whether it only says that a library is wanted, so that anyone may select it."""
        return self.in_lib and not self.has_default


def _conjuncts(expression: str) -> list[str]:
    """The symbols that must be on, as far as that is plain from the expression."""
    while (flatter := re.sub(r"\([^()]*\)", "?", expression)) != expression:
        expression = flatter
    terms = [] if "||" in expression else expression.split("&&")
    return [match[1] for term in terms if (match := re.fullmatch(r"\s*(\w+)(\s*=\s*y)?\s*", term))]


def read_symbols(tree: KernelTree, srcarch: str) -> dict[str, ConfigOption]:
    """Enough of Kconfig to know what to ask for. The real kconfig has the last word."""
    symbols: dict[str, ConfigOption] = {}
    blocks: list[ConfigOption] = []
    seen: set[str] = set()

    def read(path: str) -> None:
        seen.add(path)
        current, help_below = ConfigOption(), -1
        for line in (tree.read(path) or "").replace("\\\n", " ").expandtabs().split("\n"):
            text = line.lstrip()
            if not text or 0 <= help_below < len(line) - len(text):
                continue
            help_below = -1
            word, _, rest = text.partition("#")[0].strip().partition(" ")
            rest = rest.strip()
            if word in ("help", "---help---"):
                help_below = len(line) - len(text)
            elif word in ("config", "menuconfig"):
                current = symbols.setdefault(rest, ConfigOption())
                current.in_lib = path.startswith("lib/")
                current.needs += [name for block in blocks for name in block.needs]
            elif word in ("if", "menu", "choice"):
                current = ConfigOption(needs=_conjuncts(rest) if word == "if" else [])
                blocks.append(current)
            elif word in ("endif", "endmenu", "endchoice"):
                del blocks[-1:]
            elif word == "comment":
                current = ConfigOption()
            elif word == "depends":
                current.needs += _conjuncts(rest.removeprefix("on"))
            elif word == "select" and rest.isidentifier():
                current.selects.append(rest)
            elif word in ("default", "def_bool", "def_tristate"):
                current.has_default = True
            elif word == "transitional":  # an old name, which is read and never written
                del symbols[next(name for name, known in symbols.items() if known is current)]
            elif word == "source":
                if (name := rest.strip('"').replace("$(SRCARCH)", srcarch)) not in seen:
                    read(name)
            elif _PROMPT.match(text):
                current.prompt = True

    read("Kconfig")
    return symbols


def _expands(makefile: str, name: str) -> bool:
    words = makefile.split()
    return f"$({name}-y)" in words and f"{name}.o" not in words


def _makefile_options(tree: KernelTree, folder: str, item: str, depth: int = 0) -> list[str]:
    """What the Makefiles from `folder` upwards ask for, to reach an object or a subfolder."""
    kbuild = tree.read(posixpath.join(folder, "Kbuild"))
    text = kbuild or (folder and tree.read(posixpath.join(folder, "Makefile"))) or ""
    guards: list[list[str]] = []
    for line in text.replace("\\\n", " ").split("\n"):
        line = line.partition("#")[0].strip()
        if re.match(r"ifn?(def|eq)\b", line):
            positive = re.match(r"ifdef|ifeq.*,\s*[ym]\)|ifneq.*,\s*\)", line)
            guards.append(_NAMES.findall(line) if positive else [])
        elif line.startswith(("else", "endif")):
            guards[-1:] = [[]] if line.startswith("else") else []
        rule = re.match(r"([\w-]+?)-(y|m|objs|\$\(.*?\))\s*[:+]?=(.*)", line)
        wanted = item.removesuffix("/") if rule and rule[1] == "subdir" else item
        if rule and wanted in rule[3].split() and depth < 20:
            own = [*_NAMES.findall(rule[2]), *(name for guard in guards for name in guard)]
            # A list is either an object made of parts, or a variable that another list expands.
            whole = f"$({rule[1]}-y)" if _expands(text, rule[1]) else f"{rule[1]}.o"
            if rule[1] not in ("obj", "lib", "subdir") and whole != item:
                return own + _makefile_options(tree, folder, whole, depth + 1)
            parent, name = posixpath.split(folder)
            return own + (_makefile_options(tree, parent, f"{name}/") if folder else [])
    parent, name = posixpath.split(folder)
    return _makefile_options(tree, parent, f"{name}/{item}") if folder else []


def asked_for(tree: KernelTree, path: str) -> list[str]:
    """The options that the Makefiles ask for, to compile this C file."""
    folder, name = posixpath.split(path)
    return _makefile_options(tree, folder, f"{name[:-2]}.o")


def named_in(text: str) -> list[str]:
    """The options that some C or a Makefile names."""
    return list(dict.fromkeys(name.removesuffix("_MODULE") for name in _NAMES.findall(text)))


def settings_for(macros: Macros) -> dict[str, bool]:
    """The options that must be on, and those that must be off, to have these macros."""
    settings: dict[str, bool] = {}
    for name, macro in macros.items():
        for option in named_in(name):
            settings[option] = macro.defined or settings.get(option, False)
    return settings


def needed_by(tree: KernelTree, paths: Iterable[str], about: str) -> list[str]:
    """The options that get these C files compiled, and in them the lines that match `about`."""
    names = []
    for path in paths:
        text = tidy(tree.read(path) or "")
        names += asked_for(tree, path) if path.endswith(".c") else []
        for stretch in stretches(path, text, lines_naming(text, re.compile(about))):
            names += [name for name, is_on in settings_for(stretch.macros or {}).items() if is_on]
        names += [name for name in named_in(text) if re.search(about, name)]
    return list(dict.fromkeys(names))


def turning_on(symbols: Mapping[str, ConfigOption], names: Iterable[str], about: str) -> list[str]:
    """What to ask of kconfig so that these symbols are on, as far as it allows that."""
    wanted: dict[str, str] = {}

    def want(name: str) -> None:
        symbol = symbols.get(name)
        if symbol and symbol.prompt and name not in wanted:
            wanted[name] = f"{name}=y?"
            for needed in symbol.needs:
                want(needed)

    for name in (name for name in names if name in symbols):
        symbol = symbols[name]
        if symbol.prompt:
            want(name)
            continue
        if symbol.is_library:
            wanted[name] = f"{name}=y!?"
        else:
            # Forcing it could give a configuration that no user can have.
            want(next((n for n, s in symbols.items() if s.prompt and name in s.selects), name))
        for needed in symbol.needs:
            want(needed)
    # Of the members of a choice, the last one named wins.
    return sorted(wanted.values(), key=lambda option: (bool(re.search(about, option)), option))


def options_for(
    tree: KernelTree, symbols: Mapping[str, ConfigOption], paths: Iterable[str], about: str
) -> list[str]:
    """Options that compile these C files, and in them the lines that match `about`."""
    return turning_on(symbols, needed_by(tree, paths, about), about)


def read_config(text: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^CONFIG_(\w+)=(.*)$", text))


def lacking(tree: KernelTree, config: Mapping[str, str], path: str) -> list[str]:
    """The options that this file needs and `config` leaves off."""
    return [each for each in asked_for(tree, path) if each not in config]
