"""A wrapper's or a shim's items by name, so that files in different orders can be compared."""

import posixpath
from functools import lru_cache

from freeze_tool.csource.items import Item, items

Key = tuple[str, str]


def key_of(item: Item) -> Key:
    words = item.code.split(" ")
    if item.kind == "invocation":
        return ("export", words[2]) if item.name.startswith("EXPORT_SYMBOL") else ("tag", item.name)
    if item.kind == "directive" and item.name == "include":
        # One of the kernel's headers may move to another folder and still be the same.
        header = "".join(words[2:]).strip()
        return "include", posixpath.basename(header[1:-1]) if header[:1] == "<" else header
    return (item.kind, item.name if item.kind != "directive" and item.name else item.code.strip())


@lru_cache(maxsize=128)
def by_key(text: str) -> dict[Key, list[Item]]:
    """A name may be defined in several branches. `#else` and `#endif` say nothing alone."""
    found: dict[Key, list[Item]] = {}
    for item in items(text):
        if not (item.kind == "directive" and item.name in ("else", "endif")):
            found.setdefault(key_of(item), []).append(item)
    return found


def codes(text: str, key: Key) -> list[str]:
    return [item.code for item in by_key(text).get(key, ())]


def source_of(text: str, key: Key) -> str:
    found = by_key(text).get(key, ())
    return "".join(text[item.code_start : item.end].rstrip("\n") + "\n" for item in found)
