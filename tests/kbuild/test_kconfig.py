import pytest

from freeze_tool.kbuild import kconfig
from freeze_tool.kernel.tree import KernelTree
from tests.support import inputs


@pytest.fixture(scope="module")
def linux():
    tree = KernelTree.open(inputs.kernel("6.12"))
    vendor = {
        "drivers/Makefile": tree.read("drivers/Makefile") + "obj-$(CONFIG_ACME) += acme/\n",
        "drivers/acme/Makefile": "obj-m += acme.o\nifdef CONFIG_ACME_LOG\n"
        "acme-y += \\\n log/z.o\nendif\n"
        "obj-$(CONFIG_ACME_CORE) += core.o\nsubdir-$(CONFIG_ACME_LOG) += stub\n",
        "drivers/acme/stub/Makefile": "parts-$(CONFIG_KERNEL_ZSTD) := unpack.o\n"
        "lib-$(CONFIG_ACME_PACK) += main.o $(parts-y)\n",
        "drivers/acme/log/z.c": "#ifdef CONFIG_ACME_PACK\nzstd\n#endif\n"
        "#if CONFIG_KASAN\nx\n#endif\n",
        "Kconfig": tree.read("Kconfig")
        + 'if NET\nconfig ACME\n\tbool "a"\n\tdepends on PCI && (A || B)\n'
        "\thelp\n\t  depends on SMP\n"
        + 'endif\nconfig ACME_LOG\n\tbool "b"\nconfig ACME_PACK\n\tbool "c"\n'
        + "config ACME_CORE\n\ttristate\nconfig ACME_OLD\n\tbool\n\ttransitional\n"
        + 'config ACME_RARE\n\tbool "d"\n\tselect ACME_CORE if SMP\n'
        + 'config ACME_CARD\n\tbool "e"\n\tdepends on PCI\n\tselect ACME_CORE\n',
    }
    tree = tree.overlaid(vendor)
    return tree, kconfig.read_symbols(tree, "x86")


def names(linux, path):
    return [option.partition("=")[0] for option in kconfig.options_for(*linux, [path], "(?i)zstd")]


@pytest.mark.parametrize(
    ("path", "needed"),
    [
        ("fs/f2fs/compress.c", "BLOCK F2FS_FS F2FS_FS_COMPRESSION F2FS_FS_ZSTD"),
        ("drivers/block/zram/backend_zstd.c", "BLK_DEV SYSFS ZRAM ZRAM_BACKEND_ZSTD"),
        ("drivers/base/firmware_loader/main.c", "FW_LOADER_COMPRESS FW_LOADER_COMPRESS_ZSTD"),
        ("security/apparmor/policy_unpack.c", "NET SECURITY SECURITY_APPARMOR_EXPORT_BINARY"),
        ("lib/decompress_unzstd.c", "DECOMPRESS_ZSTD"),
    ],
)
def test_the_options_that_reach_a_callers_zstd_code(linux, path, needed):
    assert set(needed.split()) <= set(names(linux, path))


def test_a_vendors_driver_needs_no_list(linux):
    assert names(linux, "drivers/acme/log/z.c") == ["ACME", "ACME_LOG", "ACME_PACK", "NET", "PCI"]
    assert kconfig.lacking(linux[0], {"ACME": "y"}, "drivers/acme/log/z.c") == ["ACME_LOG"]


def test_zstd_wins_a_choice(linux):
    assert names(linux, "kernel/module/decompress.c")[-1] == "MODULE_COMPRESS_ZSTD"


def test_a_symbol_with_no_prompt_is_turned_on_by_one_that_selects_it(linux):
    assert names(linux, "drivers/acme/core.c") == ["ACME", "ACME_CARD", "NET", "PCI"]


def test_an_object_in_a_variable_of_a_folder_that_is_not_linked(linux):
    lacking = kconfig.lacking(linux[0], {}, "drivers/acme/stub/unpack.c")
    assert lacking == ["KERNEL_ZSTD", "ACME_PACK", "ACME_LOG", "ACME"]


def test_a_retired_name_is_not_asked_for(linux):
    assert "ACME_CORE" in linux[1] and "ACME_OLD" not in linux[1]
