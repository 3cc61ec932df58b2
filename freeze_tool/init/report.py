"""Say what `init` found, for people and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from freeze_tool.audit.excerpt import quoted
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import count
from freeze_tool.vendored.matching import Matches

_QUOTED_LINES = 6


@dataclass(frozen=True)
class DifferingLines:
    path: str
    line: int
    lines: Sequence[str]
    """Each with its sign. A change of white space alone does not count."""


def size(differences: Sequence[DifferingLines]) -> int:
    return sum(len(each.lines) for each in differences)


@dataclass(frozen=True)
class InitResult:
    text: str
    recipe: Recipe
    base: str
    """As `git describe` names it."""
    commit: str
    matches: Matches
    own_files: Sequence[str]
    likeness: float
    """How much of its code the copy shares with the base after the rules, from 0 to 1."""
    differing: int
    """The lines that differ from the base, outside the kernel's own files and functions."""
    unexplained: int
    """How many of those still differ after the rules."""
    remaining: Sequence[DifferingLines]
    """All that still differs, with the kernel's own functions."""
    stale: Sequence[str] = ()
    warnings: Sequence[Finding] = ()

    @property
    def percent_explained(self) -> float:
        """It is rounded down, so 100 means all."""
        if not self.differing:
            return 100
        return 1000 * (self.differing - self.unexplained) // self.differing / 10


def _of_port(result: InitResult) -> Iterator[str]:
    yield f"Closest:   {result.base}, with which it shares {result.likeness:.0%} of its code"
    yield ""
    yield "This copy is a port: it was reworked by hand, so no rules reproduce it and no merge can"
    yield "follow it. The recipe serves `freeze audit`, and not `import` or `pick`."


def _of_copy(result: InitResult) -> Iterator[str]:
    yield f"Base:      {result.base}"
    if result.differing:
        yield (
            f"Rules:     they explain {result.differing - result.unexplained:,} of the "
            f"{count(result.differing, 'line')} that differ ({result.percent_explained:g}%)"
        )
    if not result.remaining:
        yield "\nThe kernel has no change of its own in upstream's files."
        return
    if (added := size(result.remaining) - result.unexplained) > 0:
        yield f"           not counted: {count(added, 'line')} of functions that upstream lacks"
    yield "\nWhat remains is the kernel's own:"
    for each in result.remaining:
        yield f"{each.path}:{each.line}"
        yield from quoted(each.lines, _QUOTED_LINES)


def as_text(result: InitResult) -> str:
    lines = [f"Files:     {len(result.matches)} are upstream's"]
    if own := [path for path in result.own_files if path not in result.stale]:
        lines.append(f"           the kernel's own: {', '.join(own)}")
    if result.stale:
        lines.append(f"           left out, as they are far older: {', '.join(result.stale)}")
    lines += _of_port(result) if result.recipe.port else _of_copy(result)
    return "\n".join(lines)


def as_json(result: InitResult) -> dict[str, object]:
    is_port = bool(result.recipe.port)
    return {
        "library": result.recipe.name,
        "port": is_port,
        "base": {"name": result.base, "commit": result.commit},
        "files": dict(result.matches),
        "own_files": result.own_files,
        "stale_files": result.stale,
        "differing_lines": result.differing,
        "unexplained_lines": result.unexplained,
        "percent_explained": result.percent_explained,
        "remaining": [] if is_port else list(map(asdict, result.remaining)),
    }
