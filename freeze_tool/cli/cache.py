"""Show what the cache holds, or empty it.

freeze holds the cache to FREEZE_CACHE_SIZE by itself, and deletes first what was used longest ago.
"""

import argparse
from collections import Counter

from freeze_tool.cli.console import Console
from freeze_tool.support import cache, pruning

EXAMPLE = """
freeze cache
freeze cache --clear
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clear", action="store_true", help="delete all that no running freeze is using"
    )


def _in_words(size: float) -> str:
    for unit in ("KiB", "MiB", "GiB"):
        size /= 1024
        if size < 1024 or unit == "GiB":
            break
    return f"{size:.1f} {unit}"


def run(args: argparse.Namespace, console: Console) -> int:
    found = pruning.contents()
    left = [item for item in found if not (args.clear and pruning.delete(item))]
    sizes: Counter[str] = Counter()
    for item in left:
        sizes[item.kind] += item.size
    counts = Counter(item.kind for item in left)
    freed = sum(item.size for item in found) - sizes.total()

    limit = pruning.limit()
    lines = [f"{cache.root()} holds {_in_words(sizes.total())}, of at most {_in_words(limit)}"]
    lines += [f"{_in_words(size):>12}  {kind}" for kind, size in sizes.most_common()]
    if args.clear:
        lines.insert(0, f"Deleted {_in_words(freed)}.")
        lines += [f"A running freeze is using {item.path}, so that stays." for item in left]
    kinds = [{"kind": kind, "items": counts[kind], "bytes": n} for kind, n in sizes.most_common()]
    data = {"path": cache.root(), "bytes": sizes.total(), "limit": limit, "freed": freed}
    console.result("\n".join(lines), {"ok": True, **data, "kinds": kinds})
    return 0
