"""Made-up histories: as bare graphs, and as commits on top of a real release."""

import random
import subprocess
from dataclasses import dataclass, field

from tests.support import inputs
from tests.support.run import git

FAULT = "lib/decompress/zstd_decompress.c", "#define ZSTD_PLANTED_FAULT 1\n"
LIBC = "lib/compress/hist.c", "#include <stdio.h>\n"
_SOURCES = ("lib/compress/zstd_fast.c", "lib/compress/zstd_ldm.c", "lib/common/fse_decompress.c")


@dataclass
class Graph:
    """Each commit holds a set of edits. (path, line) appends; (path, old, new) replaces."""

    parents: dict = field(default_factory=lambda: {"start": ()})
    edits: dict = field(default_factory=lambda: {"start": frozenset()})

    def commit(self, name, *parents, add=(), remove=()):
        inherited = frozenset().union(*(self.edits[parent] for parent in parents))
        self.parents[name], self.edits[name] = parents, (inherited | set(add)) - set(remove)
        return name

    def chain(self, start, **commits):
        """One commit after another, each with one new edit."""
        for name, edit in commits.items():
            start = self.commit(name, start, add=[edit])
        return start


def code(number):
    return _SOURCES[number % 3], f"#define ZSTD_CHANGE_{number} {number}\n"


def stripped(number):
    """An edit that the import removes."""
    return _SOURCES[0], f"#ifdef ZSTD_MULTITHREAD\n#define ZSTD_JOBS_{number} 1\n#endif\n"


def prose(number):
    return "NOTES", f"note {number}\n"


def two_hundred(fault_at, seed=1):
    """200 commits, c0 to c199. Every twenty hold a merged topic, and three runs do not import."""
    graph, chance = Graph(), random.Random(seed)
    broken = {*range(41, 47), *range(98, 104), *range(160, 165)}
    main = topic = "start"
    for number in range(200):
        name, place = f"c{number}", number % 20
        kind = chance.choice([code] * 7 + [prose] * 2 + [stripped])
        add = [FAULT if number == fault_at else kind(number)]
        if place == 8:
            topic = main
        if place in (8, 10, 11, 13):
            topic = graph.commit(name, topic, add=add)
        elif place == 15:
            main = graph.commit(name, main, topic, add=add * (number == fault_at))
        elif number in broken:
            main = graph.commit(name, main, add=[*add, LIBC])
        else:
            main = graph.commit(name, main, add=add, remove=[LIBC])
    return graph


def _content(release, path, edits):
    text = (release / path).read_text() if (release / path).exists() else ""
    for _, *edit in sorted(edit for edit in edits if edit[0] == path):
        assert len(edit) == 1 or edit[0] in text
        text = text.replace(*edit, 1) if len(edit) == 2 else text + edit[0]
    return text.encode()


def repository(path, graph, version="1.5.7"):
    """The sample upstream, with a branch for each commit of the graph on top of a release."""
    git(path.parent, "clone", "-q", "--bare", "--shared", inputs.upstream(), path)
    paths = sorted({edit[0] for edits in graph.edits.values() for edit in edits})
    marks = {"start": git(path, "rev-parse", f"v{version}^{{commit}}")}
    stream = [f"reset refs/heads/start\nfrom {marks['start']}\n".encode()]
    for number, (name, parents) in enumerate(list(graph.parents.items())[1:], 1):
        marks[name] = f":{number}"
        head = f"commit refs/heads/{name}\nmark :{number}\n"
        head += f"committer A Developer <dev@example.invalid> {1_700_000_000 + number} +0000\n"
        head += f"data {len(name) + 7}\nChange {name}\nfrom {marks[parents[0]]}\n"
        stream.append((head + "".join(f"merge {marks[p]}\n" for p in parents[1:])).encode())
        for file in paths:
            data = _content(inputs.release(version), file, graph.edits[name])
            stream.append(b"M 100644 inline %s\ndata %d\n%s\n" % (file.encode(), len(data), data))
    subprocess.run(
        ["git", "-C", path, "fast-import", "--quiet"], input=b"".join(stream), check=True
    )
    return path
