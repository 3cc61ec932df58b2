"""The upgrade of the whole of Linux 5.10, under real kbuild and QEMU."""

import os
import shutil
import subprocess

import pytest

from freeze_tool.kbuild.objects import compile_files
from freeze_tool.kbuild.view import TreeSnapshot, View
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support import cache
from freeze_tool.update.options import Options
from freeze_tool.update.plan import plan_update
from freeze_tool.upstream.locate import open_source
from freeze_tool.vendored.library import Vendored
from tests.libraries.zstd.support import VENDOR, after
from tests.support import inputs
from tests.support.run import freeze

pytestmark = pytest.mark.matrix


def upgrade(tree):
    rules = load_recipe()
    source = open_source(str(inputs.upstream()), rules.lib)
    return plan_update(
        Vendored(tree, rules, [source]), source.snapshot("1.5.7"), Options(cleanups=False)
    )


@pytest.mark.parametrize("arch", ["x86_64", "i386"])
def test_every_patch_builds_and_the_last_boots(tmp_path, arch):
    kernel = ("--kernel", inputs.kernel("5.10"))
    output = ("--series", "-o", tmp_path / "s")
    freeze("import", "--upstream", inputs.upstream(), *kernel, *output, expect=0)
    words = ("--patch", tmp_path / "s", "--arch", arch, "--boot", "--json")
    result = freeze("verify", *kernel, *words, expect=0).json
    passed = {build["step"] for build in result["builds"] if build["status"] == "passed"}
    assert passed == {1, 2, 3, 4}
    (boot,) = result["boots"]
    checks = {check["name"]: check["status"] for check in boot["checks"]}
    assert checks["btrfs-from-old"] == "passed"


def test_the_vendors_driver_compiles_at_each_step():
    tree = KernelTree.open(inputs.kernel("5.10"))
    hooks = {
        "drivers/Makefile": tree.read("drivers/Makefile") + "obj-$(CONFIG_ACME) += acme/\n",
        "drivers/Kconfig": tree.read("drivers/Kconfig") + 'source "drivers/acme/Kconfig"\n',
    }
    tree = tree.overlaid({**VENDOR, **hooks})
    update = upgrade(tree)
    sources = [path for path in VENDOR if path.endswith(".c")]
    for state in (after(tree, update.preparation[:1]), tree.overlaid(update.changes)):
        result = compile_files(state, sources, "i386")
        assert result.ok and len(result.built) == len(sources), result.log[-3000:]
        assert not [f for f in result.warnings if "acme" in f.path or "old_zstd" in f.path]


def test_the_mips_stub_links(request):
    """It has no libgcc. Only the stub is built: a small file stands in for the kernel."""
    tree = KernelTree.open(inputs.kernel("5.10"))
    view = View(TreeSnapshot.of(tree), "mips")
    request.addfinalizer(lambda: shutil.rmtree(view.home))
    with view.holding(upgrade(tree).changes) as folder, cache.lock("kbuild"):
        make = ["make", "-s", "-j2", "ARCH=mips", "CROSS_COMPILE=mipsel-linux-gnu-"]

        def run(*words):
            env = {"PATH": os.environ["PATH"]}
            done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr[-3000:]

        options = "MIPS_MALTA CPU_LITTLE_ENDIAN CPU_MIPS32_R1 KERNEL_ZSTD"
        (folder / "wanted").write_text("".join(f"CONFIG_{name}=y\n" for name in options.split()))
        run(*make, "KCONFIG_ALLCONFIG=wanted", "allnoconfig")
        assert "CONFIG_KERNEL_ZSTD=y" in (folder / ".config").read_text()
        run(*make, "prepare")
        (folder / "entry.c").write_text("int kernel_entry(void) { return 0; }\n")
        run(
            "mipsel-linux-gnu-gcc",
            "-nostdlib",
            "-static",
            "-ekernel_entry",
            "entry.c",
            "-o",
            "vmlinux",
        )
        run(*make, "-o", "vmlinux", "vmlinuz")
        assert (folder / "vmlinuz").is_file()
