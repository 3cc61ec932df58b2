"""The command's results so far, kept so that an interrupted search goes on where it stopped."""

import json

from freeze_tool.support import cache


class Journal:
    """Exit statuses by the content that was tested. If it is damaged, they are found again."""

    def __init__(self, key: str) -> None:
        self._key = key
        self.statuses: dict[str, int] = json.loads(cache.load("bisect", key) or "{}")

    def _save(self) -> None:
        cache.store("bisect", self._key, json.dumps(self.statuses).encode())

    def record(self, content: str, status: int) -> None:
        self.statuses[content] = status
        self._save()

    def clear(self) -> None:
        self.statuses = {}
        self._save()
