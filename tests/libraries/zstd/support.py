from pathlib import Path

from freeze_tool.libraries.zstd.legacy.upgrade import prepare
from freeze_tool.recipe.load import load_recipe
from tests.support import inputs
from tests.support.run import slim_kernel

HERE = Path(__file__).parent
VENDOR = {
    path.relative_to(HERE / "vendor").as_posix(): path.read_text()
    for path in sorted((HERE / "vendor").rglob("*"))
    if path.is_file()
}
CALLERS = ("fs/btrfs/zstd.c", "fs/f2fs/compress.c", "fs/pstore/platform.c")
STUBS = ("include/linux/decompress/mm.h", "arch/mips/boot/compressed", "arch/mips/lib/bswap*")
STUBS += ("lib/ashldi3.c", "lib/clz_ctz.c", "lib/xxhash.c")


def old_kernel(path, **options):
    return slim_kernel("5.10", path, *CALLERS, *STUBS, **options)


def prepared(tree, **options):
    incoming = (inputs.release("1.5.7") / "lib/zstd.h").read_text()
    return prepare(tree, load_recipe(), incoming=incoming, **options)


def after(tree, steps):
    for step in steps:
        tree = tree.overlaid(step.changes)
    return tree
