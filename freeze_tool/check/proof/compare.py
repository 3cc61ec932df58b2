"""Comparing two readings of a module, one declaration at a time."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple

from freeze_tool.check.proof.reader import STRING, Entity, Reading

# Neither a keyword nor a built-in, which have a meaning without being declared.
_ORDINARY = re.compile(
    r"(?!(?:asm|auto|break|case|char|const|continue|default|do|double|else|enum|extern|float|for"
    r"|goto|if|inline|int|long|register|restrict|return|short|signed|sizeof|static|struct|switch"
    r"|typedef|typeof|union|unsigned|void|volatile|while)$)[A-Za-z]\w*"
)


class Difference(NamedTuple):
    entity: Entity
    """Upstream's, unless only the generated code has it."""
    message: str
    words: tuple[str, ...] = ()
    """Those that only one side has, in the first line that differs."""


def _renamed(reading: Reading, paths: Collection[str], renames: Mapping[str, str]) -> list[Entity]:
    """Upstream's side under the renames that give a thing of its own a name not yet in use."""
    everything = "\n".join(entity.text for entity in reading.entities)
    foreign = {entity.name for entity in reading.entities if entity.path not in paths}
    uses = Counter(renames.values())
    fresh = {
        old: new
        for old, new in renames.items()
        if old in everything and old not in foreign and uses[new] == 1
        if _ORDINARY.fullmatch(old) and _ORDINARY.fullmatch(new)
        if not re.search(rf"\b{new}\b", everything)
    }
    if not fresh:
        return reading.entities
    word = re.compile(rf"{STRING}|(?<![\w.])(?<!->)(?:{'|'.join(fresh)})\b")

    def respelt(text: str) -> str:
        return word.sub(lambda match: fresh.get(match[0], match[0]), text)

    return [e._replace(name=respelt(e.name), text=respelt(e.text)) for e in reading.entities]


def without_static(reading: Reading, paths: Collection[str]) -> Reading:
    """For files whose functions a rule makes static. The build stage sees to their linkage."""
    entities = [
        e._replace(text=e.text.removeprefix("static ")) if e.path in paths else e
        for e in reading.entities
    ]
    return Reading(entities, reading.errors)


def _by_name(entities: Iterable[Entity], paths: Collection[str]) -> dict[str, dict[str, Entity]]:
    found: dict[str, dict[str, Entity]] = {}
    for entity in entities:
        if entity.path in paths:
            found.setdefault(entity.name, {}).setdefault(entity.text, entity)
    return found


def _contrast(theirs: Entity, ours: Entity) -> Difference:
    pairs = zip_longest(theirs.text.split("\n"), ours.text.split("\n"), fillvalue="")
    old, new = (line.strip() for line in next(pair for pair in pairs if pair[0] != pair[1]))
    words = set(re.findall(r"\w+", old)) ^ set(re.findall(r"\w+", new))
    same = next((n for n, pair in enumerate(zip_longest(old, new)) if pair[0] != pair[1]), 0)
    start = max(0, same - 40)
    old, new = (("..." if start else "") + line[start : start + 100] for line in (old, new))
    contrast = f"upstream has `{old}` and the generated code `{new}`"
    return Difference(theirs, f"{theirs.name} has changed its meaning: {contrast}", tuple(words))


def differences(
    upstream: Reading, generated: Reading, origins: Mapping[str, str], renames: Mapping[str, str]
) -> Iterator[Difference]:
    """`origins` gives upstream's path for each generated file that is to be compared."""
    imported = set(origins.values())
    theirs = _by_name(_renamed(upstream, imported, renames), imported)
    ours = _by_name(generated.entities, origins)
    for name in {**theirs, **ours}:
        old, new = theirs.get(name, {}), ours.get(name, {})
        lost, gained = (
            sorted((a[text] for text in a if text not in b), key=lambda e: not e.is_definition)
            for a, b in ((old, new), (new, old))
        )
        if lost and gained:
            yield _contrast(lost[0], gained[0])
        elif lost:
            yield Difference(lost[0], f"{name} is missing from the generated code")
        elif gained:
            yield Difference(gained[0], f"{name} is in the generated code and not in upstream's")
