"""Cache work on a tree, for as long as the tree gives the same answers to what that work asked.

Which files matter is known only once the work is done, as with the headers that a source includes.
So the questions are stored too, and the next run asks them again to find the key.

    TreeCache(tree).remember(kind, key, work)       for work in Python, whose questions are watched
    TreeCache(tree).store(kind, key, paths, answer) for a program, which says what files it read
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import cache
from freeze_tool.support.errors import FreezeError

T = TypeVar("T")
Question = tuple[str, str]
"""A method of `KernelTree`, or `_BYTES`, and the path that it was given."""

_BYTES = "bytes"
"""A file as a program reads it. There are thousands, so they are not decoded as `read` would."""
_UNREADABLE = "unreadable"


def _short(answer: object) -> str:
    return cache.digest(answer) if isinstance(answer, str) else repr(answer)


@dataclass(frozen=True)
class _Watched(KernelTree):
    answers: dict[Question, str] = field(default_factory=dict, compare=False)

    def _noted(self, ask: Callable[[str], T], path: str) -> T:
        self.answers[ask.__name__, path] = _UNREADABLE  # which stands if the question raises
        answer = ask(path)
        self.answers[ask.__name__, path] = _short(answer)
        return answer

    def exists(self, path: str) -> bool:
        return self._noted(super().exists, path)

    def read(self, path: str) -> str | None:
        return self._noted(super().read, path)

    def below(self, folder: str) -> list[str]:
        return self._noted(super().below, folder)


def _full_key(key: str, answers: Mapping[Question, str]) -> str:
    asked = (f"{method}\0{path}\0{answer}\0" for (method, path), answer in answers.items())
    return cache.digest(key, "".join(asked))


class TreeCache:
    def __init__(self, tree: KernelTree, on_disk: dict[str, str] | None = None) -> None:
        self.tree = tree
        self._on_disk = {} if on_disk is None else on_disk
        self._answers: dict[Question, str] = {}

    def of(self, tree: KernelTree) -> "TreeCache":
        """Give the cache of the same tree with other changes. No file is read twice."""
        return TreeCache(tree, self._on_disk)

    def _digest(self, path: str) -> str:
        if path in self.tree.changes:
            return _short(self.tree.changes[path])
        if path not in self._on_disk:
            try:
                with open(f"{self.tree.root}/{path}", "rb") as stream:
                    self._on_disk[path] = cache.digest(stream.read())
            except FileNotFoundError:
                self._on_disk[path] = _short(None)
        return self._on_disk[path]

    def _answer(self, method: str, path: str) -> str:
        if method == _BYTES:
            return self._digest(path)
        try:
            return _short(getattr(self.tree, method)(path))
        except FreezeError:
            return _UNREADABLE

    def _ask(self, questions: Iterable[Question]) -> dict[Question, str]:
        answers = {}
        for question in questions:
            if question not in self._answers:
                self._answers[question] = self._answer(*question)
            answers[question] = self._answers[question]
        return answers

    def _store(self, kind: str, key: str, answers: Mapping[Question, str], result: object) -> None:
        cache.store(kind, _full_key(key, answers), result)
        cache.store(f"{kind}-reads", key, list(answers))

    def load(self, kind: str, key: str) -> Any:
        """Give the result, or None unless all that it was last made from is the same."""
        asked: list[Question] | None = cache.load(f"{kind}-reads", key)
        return None if asked is None else cache.load(kind, _full_key(key, self._ask(asked)))

    def store(self, kind: str, key: str, paths: Iterable[str], result: object) -> None:
        """Keep the result of a program that read these files."""
        self._store(kind, key, self._ask((_BYTES, path) for path in sorted(set(paths))), result)

    def remember(
        self,
        kind: str,
        key: str,
        work: Callable[[KernelTree], T],
        keep: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """As `cache.remember`. `work` may look at its tree only by `read`, `exists` and `below`."""
        key = cache.digest(str(self.tree.root), key)
        known: T | None = self.load(kind, key)
        if known is not None:
            return known
        watched = _Watched(self.tree.root, self.tree.changes, self.tree.readings)
        result = work(watched)
        if keep(result):
            self._store(kind, key, watched.answers, result)
        return result
