"""Faults to plant in Linux 6.12, as patches."""

from functools import cache

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.diff import make_diff
from tests.support import inputs
from tests.support.run import freeze

DECOMPRESS = "lib/zstd/zstd_decompress_module.c"
COMPRESS = "lib/zstd/zstd_compress_module.c"
_LICENSE = "MODULE_LICENSE("
_STREAM = "\treturn ZSTD_decompressStream(dstream, output, input);"


def _function(name, body):
    return (
        DECOMPRESS,
        _LICENSE,
        f"u64 {name}(u64 a, u64 b);\nu64 {name}(u64 a, u64 b)\n{{\n{body}\n}}\n{_LICENSE}",
    )


COMMENT = DECOMPRESS, _LICENSE, f"/* Only a comment. */\n{_LICENSE}"
MISSING_OBJECT = "lib/zstd/Makefile", "\t\tcompress/zstd_ldm.o \\\n", ""
MISSING_EXPORT = "lib/zstd/zstd_common_module.c", "EXPORT_SYMBOL_GPL(HUF_readStats);\n", ""
MISSING_API_EXPORT = COMPRESS, "EXPORT_SYMBOL(zstd_compress_cctx);\n", ""
BIG_FRAME = _function("big_frame", "\tvolatile u8 room[4096];\n\n\troom[a] = 1;\n\treturn room[b];")
DIVISION = _function("divide", "\treturn a / b;")
WARNING = _function("careless", "\tint forgotten;\n\n\treturn a + b;")
CORRUPT_PAGES = (
    DECOMPRESS,
    _STREAM,
    "\tsize_t start = output->pos, left = ZSTD_decompressStream(dstream, output, input);\n\n"
    "\tif (output->size == 4096 && start <= 100 && output->pos > 100)\n"
    "\t\t((u8 *)output->dst)[100] ^= 1;\n\treturn left;",
)
CORRUPT_EVERYTHING = (
    "lib/zstd/decompress/zstd_decompress_block.c",
    "    /* Decode literals section */\n",
    "    if (dstCapacity && dst != dctx->prefixStart) ((BYTE*)dst)[-1] ^= 1;\n",
)
OOPS = DECOMPRESS, _STREAM, f"\tif (output->size == 4096)\n\t\t*(volatile int *)8 = 0;\n{_STREAM}"
HANG = DECOMPRESS, _STREAM, f"\twhile (output->size == 4096)\n\t\tbarrier();\n{_STREAM}"
SLOW_MATCH_FINDER = (
    "lib/zstd/compress/zstd_double_fast.c",
    "            const size_t hs0 = ZSTD_hashPtr(ip, hBitsS, mls);\n",
    "            const size_t hs0 = ZSTD_hashPtr(ip, hBitsS, mls) +\n"
    "                ({ volatile int spin; for (spin = 0; spin < 200; spin++) {} 0; });\n",
)


@cache
def linux(version="6.12"):
    return KernelTree.open(inputs.kernel(version))


def patch(path, *plants, tree=None):
    tree, changes = tree or linux(), {}
    for name, old, new in plants:
        text = tree.overlaid(changes).read(name)
        assert old in text, f"{old!r} is not in {name}"
        changes[name] = text.replace(old, new, 1)
    path.write_text(make_diff(tree.read, changes).text)
    return path


def run(command, folder, plants, *words, expect, env=None):
    planted = patch(folder / "planted.patch", *plants)
    inputs = ("--kernel", linux().root, "--patch", planted, "--logs", folder / "logs")
    return freeze(command, *inputs, "--json", *words, expect=expect, env=env).json


def causes(result, kind):
    return [finding["message"] for finding in result["findings"] if finding["kind"] == kind]
