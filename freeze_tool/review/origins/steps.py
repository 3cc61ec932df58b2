"""Origins in the files outside the library."""

from freeze_tool.pipeline.update import Update
from freeze_tool.review.model import Kind, Origin
from freeze_tool.review.origins.tracer import REPLACED, UNEXPLAINED, Tracer, of_rule
from freeze_tool.support import linediff
from freeze_tool.support.text import split_lines, tidy


class StepTracer(Tracer):
    """A caller or a Kconfig file: each line belongs to the step that first or last has it."""

    def __init__(self, path: str, old: str, update: Update) -> None:
        stages = [
            (Origin(Kind.MIGRATION, "migration", s.subject), s.changes) for s in update.preparation
        ]
        notes = [note for note in update.adaptations if note.path == path]
        library = of_rule(update.rules, notes[0].rule, notes[0].what) if notes else REPLACED
        helpers = ", ".join(
            f"{r.helper}() in {r.function}()" for r in update.cleanup.rewrites if r.path == path
        )
        stages += [
            (library, update.library),
            (Origin(Kind.CLEANUP, "kmap", helpers), update.cleanup.changes),
        ]
        stages = [(origin, changes) for origin, changes in stages if path in changes]
        self.fallback = stages[-1][0] if stages else UNEXPLAINED
        lines = split_lines(old)
        self._makers: list[Origin | int] = list(range(1, len(lines) + 1))
        self._removers: dict[int, Origin] = {}
        for origin, changes in stages:
            after = split_lines(tidy(changes[path] or ""))
            same = linediff.matches(lines, after)
            makers = [self._makers[same[at]] if at in same else origin for at in range(len(after))]
            gone = set(self._makers) - set(makers)
            self._removers |= {line: origin for line in gone if isinstance(line, int)}
            lines, self._makers = after, makers

    def added(self, line: int) -> Origin | None:
        maker = self._makers[line - 1]
        return None if isinstance(maker, int) else maker

    def removed(self, line: int) -> Origin | None:
        return self._removers.get(line)
