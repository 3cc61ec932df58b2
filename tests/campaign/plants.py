"""Changes to what a kernel builds: its own files, options, switches and exports.

Each plant builds in the tree as it is, and puts a symbol with its number into an object. A harmless
one also builds after a right import. A risky one rests on something that the release takes away, so
freeze may stop. Whether it had to is for kbuild to say.
"""

import re
from dataclasses import dataclass

from tests.campaign.edits import FIRST_MARK, MAKEFILE
from tests.campaign.reading import definitions

FAMILIES = ("own-files", "options", "switches", "exports")
OPTIONS = ("DEBUG_FS", "PROC_FS", "SYSFS", "SMP")
"""Off in `tinyconfig`, and on in every build of the campaign."""

LIBRARY = "lib/zstd/"
_HEADER = "compress/zstd_compress_internal.h"
_COMMON_SOURCE = f"{LIBRARY}common/zstd_common.c"
_COMMON_HEADER = f"{LIBRARY}common/zstd_internal.h"
_COMMON_MAIN = f"{LIBRARY}zstd_common_module.c"

# In the tables below, @ is the plant's number, and {a} and {b} are two of the options.
_CONDITIONS = {
    "#ifdef CONFIG_{a}": 64,
    "#if IS_ENABLED(CONFIG_{a})": 64,
    "#if defined(CONFIG_{a}) && defined(CONFIG_{b})": 64,
    "#ifndef CONFIG_{a}\n#else": 64,
    "#if BITS_PER_LONG == 32": 32,
    "#if !defined(CONFIG_64BIT) && defined(CONFIG_{a})": 32,
}
_LINKS = (
    "zstd_compress-y += compress/planted_@.o",
    "zstd_compress-$(CONFIG_{a}) += compress/planted_@.o",
    "ifdef CONFIG_{a}\nzstd_compress-y += compress/planted_@.o\nendif",
    "obj-$(CONFIG_ZSTD_COMPRESS) += compress/planted_@.o",
)
_FLAGS = (
    "ccflags-y += -D{switch}",
    "ccflags-$(CONFIG_{a}) += -D{switch}",
    "CFLAGS_{object} += -D{switch}=1",
    "ifeq ($(CONFIG_{a}),y)\nsubdir-ccflags-y += -D{switch}\nendif",
)
# The rules take these for undefined, and strip the code that is under them.
_RESOLVED_SWITCHES = ("NO_PREFETCH", "ZSTD_DLL_IMPORT")
_EXPORT_USERS = ("option", "macro", "own file", "outside")
_TRACE = "{ static volatile int planted_@; planted_@++; }"


@dataclass(frozen=True)
class Plant:
    family: str
    mark: str
    insertions: tuple
    """Each is a path, an offset in the unedited file or None for its end, and a text."""
    bits: int
    """Of the build that has its symbol."""
    is_risky: bool

    def describe(self):
        return "\n".join(f"    {path}: {text!r}" for path, _, text in self.insertions)


def planted(tree, plants):
    files = dict(tree)
    insertions = [insertion for plant in plants for insertion in plant.insertions]
    # From the end of each file, so that the offsets hold.
    for path, at, text in sorted(insertions, key=lambda each: -(each[1] or 0)):
        old = files.get(path, "")
        files[path] = old + text if at is None else old[:at] + text + old[at:]
    return files


def _lost_members(before, after):
    """A statement for each member that the release takes out of a structure, or renames."""
    found = []
    for (path, name), old in before.items():
        is_struct = old.kind == "type" and "struct" in old.code[0]
        if path == LIBRARY + _HEADER and is_struct and (path, name) in after:
            kind = name if old.code[0][0] == "typedef" else f"struct {name}"
            simple = {words[-2] for words in old.code[1:-1] if words[-1] == ";"}
            nested = any("{" in words for words in old.code[1:])
            gone = set() if nested else simple - after[path, name].words
            found += [f"(void)sizeof((({kind} *)0)->{m});" for m in gone if m.isidentifier()]
    return sorted(found)


def _exported(files):
    return set(re.findall(r"EXPORT_SYMBOL\w*\((\w+)", files[_COMMON_MAIN]))


def _sites(tree, before, after):
    """The start of each function that is always compiled, and that the release leaves alone."""
    for (path, name), old in before.items():
        text, head = tree[path], old.statements[0]
        sees_header = path.startswith(f"{LIBRARY}compress/") and _HEADER.split("/")[1] in text
        if not (sees_header and path.endswith(".c") and old.kind == "function"):
            continue
        is_same = (path, name) in after and after[path, name].code == old.code
        is_global = not re.search(r"(?i)static|inline", " ".join(head.words))
        depth = [len(re.findall(rf"(?m)^\s*#\s*{w}", text[: head.end])) for w in ("if", "endif")]
        if is_same and is_global and depth[0] == depth[1]:
            yield path, head.end


class Planter:
    """Draws the plants of one import. `clean` is the import of the unedited `tree`."""

    def __init__(self, tree, clean, random):
        self.tree, self.random = tree, random
        before, after = definitions(tree), definitions(clean)
        self.sites = list(_sites(tree, before, after))
        random.shuffle(self.sites)
        self.lost_members = _lost_members(before, after)
        self.lost_exports = sorted(_exported(tree) - _exported(clean))
        self.count = 0

    def _plant(self, family, insertions, *, bits=64, is_risky=False):
        mark = str(FIRST_MARK + self.count)
        self.count += 1
        first, second = self.random.sample(OPTIONS, 2)
        filled = tuple(
            (path.replace("@", mark), at, text.replace("@", mark).replace("{a}", first))
            for path, at, text in insertions
        )
        filled = tuple((path, at, text.replace("{b}", second)) for path, at, text in filled)
        return Plant(family, mark, filled, bits, is_risky)

    def _kept_code(self, condition, code):
        path, at = self.sites.pop()
        return path, at, f"\n{condition}\n    {_TRACE}\n    {code}\n#endif\n"

    @staticmethod
    def _source(path, above, code):
        head = "void planted_use_@(void)"
        text = f"// SPDX-License-Identifier: GPL-2.0\n{above}\n\n{head};\n{head}\n"
        return path, None, f"{text}{{\n\t{_TRACE}\n\t{code}\n}}\n"

    def _own_source(self, link, code):
        path = f"{LIBRARY}compress/planted_@.c"
        source = self._source(path, f'#include "../{_HEADER}"', code)
        return [source, (MAKEFILE, None, f"\n{link}\n")]

    def own_file(self, link, risk=""):
        return self._plant("own-files", self._own_source(link, risk), is_risky=bool(risk))

    def option(self, condition, risk="", family="options"):
        code = self._kept_code(condition, risk)
        return self._plant(family, [code], bits=_CONDITIONS[condition], is_risky=bool(risk))

    def switch(self, flag, risk="", name="PLANTED_@"):
        code = self._kept_code(f"#ifdef {name}", risk)
        target = code[0].removeprefix(LIBRARY).replace(".c", ".o")
        line = flag.replace("{switch}", name).replace("{object}", target)
        is_risky = bool(risk) or name in _RESOLVED_SWITCHES
        return self._plant("switches", [code, (MAKEFILE, None, f"\n{line}\n")], is_risky=is_risky)

    def export(self, user):
        """A function of the common module, which only this user calls."""
        head, call = "void ZSTD_planted@(void)", "ZSTD_planted@();"
        declared = f"{head};\n"
        if user == "macro":
            declared += f"#define ZSTD_PLANTED@() {call[:-1]}\n"
            call = "ZSTD_PLANTED@();"
        # 1.6.0 adds a function at the end of the file, and two additions at one place conflict.
        inside = self.tree[_COMMON_SOURCE].index("const char* ZSTD_versionString")
        insertions = [
            (_COMMON_SOURCE, inside, f"{head}\n{{\n}}\n\n"),
            (_COMMON_HEADER, self.tree[_COMMON_HEADER].index("typedef enum { bt_raw"), declared),
            (_COMMON_MAIN, None, "EXPORT_SYMBOL_GPL(ZSTD_planted@);\n"),
        ]
        if user == "own file":
            insertions += self._own_source(_LINKS[1], call)
        elif user == "outside":
            above = f'#include <linux/module.h>\n{declared}MODULE_LICENSE("GPL");'
            insertions.append(self._source("lib/planted_@.c", above, call))
            insertions.append(("lib/Makefile", None, "obj-m += planted_@.o\n"))
        else:
            insertions.append(self._kept_code("#ifdef CONFIG_{a}", call))
        return self._plant("exports", insertions)

    def harmless(self, family):
        """One plant of each form that the family has."""
        make, forms = {
            "own-files": (self.own_file, _LINKS),
            "options": (self.option, _CONDITIONS),
            "switches": (self.switch, _FLAGS),
            "exports": (self.export, _EXPORT_USERS),
        }[family]
        return [make(form) for form in forms]

    def risky(self, family):
        """One plant, or none if the release takes nothing away that this family could use."""
        choose = self.random.choice
        if family == "exports":
            risks = [f"(void)sizeof(&{name});" for name in self.lost_exports]
            return [self.option(choose(list(_CONDITIONS)), choose(risks), family)] if risks else []
        if family == "switches" and (not self.lost_members or self.random.random() < 0.5):
            return [self.switch(choose(_FLAGS), name=choose(_RESOLVED_SWITCHES))]
        if not self.lost_members:
            return []
        make, forms = {
            "own-files": (self.own_file, _LINKS),
            "options": (self.option, list(_CONDITIONS)),
            "switches": (self.switch, _FLAGS),
        }[family]
        return [make(choose(forms), choose(self.lost_members))]
