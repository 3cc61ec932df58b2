"""Cache work on a tree, for as long as the tree gives the same answers to what that work asked.

Which files matter is known only once the work is done, as with the headers that a source includes.
So the questions are stored too, and the next run asks them again to find the key.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import cache
from freeze_tool.support.errors import FreezeError

T = TypeVar("T")
Question = tuple[str, str]
"""A method of `KernelTree`, and the path that it was given."""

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


def _answer(tree: KernelTree, question: Question) -> str:
    method, path = question
    try:
        return _short(getattr(tree, method)(path))
    except FreezeError:
        return _UNREADABLE


def _key(key: str, questions: Iterable[Question], answers: Iterable[str]) -> str:
    return cache.digest(key, repr(list(questions)), *answers)


def remember(
    tree: KernelTree,
    kind: str,
    key: str,
    work: Callable[[KernelTree], T],
    keep: Callable[[T], bool] = lambda _: True,
) -> T:
    """As `cache.remember`. `work` may look at its tree only by `read`, `exists` and `below`."""
    key = cache.digest(str(tree.root), key)
    asked: list[Question] | None = cache.load(f"{kind}-reads", key)
    if asked is not None:
        known: T | None = cache.load(kind, _key(key, asked, (_answer(tree, q) for q in asked)))
        if known is not None:
            return known
    watched = _Watched(tree.root, tree.changes, tree.readings)
    result = work(watched)
    if keep(result):
        cache.store(kind, _key(key, watched.answers, watched.answers.values()), result)
        cache.store(f"{kind}-reads", key, list(watched.answers))
    return result
