"""The shipped recipe for dtc, on real releases and kernels."""

import re
import shutil

import pytest

from tests.support import inputs
from tests.support.run import commit_all, edit, freeze, git, snapshot

STAMP = "scripts/dtc/version_gen.h"
FLAGS = "scripts/Makefile.lib"


def dtc(command, kernel, *words, expect=0, upstream=None):
    source = [] if command == "verify" else ["--upstream", upstream or inputs.dtc_upstream()]
    return freeze(command, "--library", "dtc", *source, "--kernel", kernel, *words, expect=expect)


def part_of(version, folder):
    """Copy a kernel's dtc, and enough beside it to pass for a tree."""
    whole = inputs.kernel(version)
    shutil.copytree(whole / "scripts/dtc", folder / "scripts/dtc", symlinks=True)
    (folder / "lib").mkdir()
    for name in ("Makefile", "lib/Kconfig", "lib/Makefile", FLAGS):
        shutil.copy(whole / name, folder / name)
    commit_all(folder, f"Linux {version}")
    return folder


def listed_by_script(kernel):
    """Read which of upstream's files the tree's own update script copies."""
    script = (kernel / "scripts/dtc/update-dtc-source.sh").read_text().replace("\\\n", " ")
    for variable, names in re.findall(r'(?m)^(\w+)_SOURCE="?([^"\n]*)', script):
        folder = "libfdt/" if variable == "LIBFDT" else ""
        yield from (folder + name for name in names.split() if name != "version_gen.h")


def as_the_script_would(kernel):
    files = snapshot(kernel)
    for name in listed_by_script(kernel):
        files[f"scripts/dtc/{name}"] = (inputs.dtc_release("1.8.1") / name).read_bytes()
    header = "scripts/dtc/libfdt/libfdt.h"
    files[header] = re.sub(rb"include <(fdt\.h|libfdt_env\.h)>", rb'include "\1"', files[header])
    # The script would leave this flag, for a check that dtc no longer has.
    files[FLAGS] = files[FLAGS].replace(b"\t-Wno-graph_child_address \\\n", b"")
    return files | {STAMP: b'#define DTC_VERSION "DTC 1.8.1"\n'}


def history_through(kernel, folder):
    """Make upstream's history pass through the kernel's copy, as the real one does."""
    git(folder.parent, "clone", "-q", inputs.dtc_upstream(), folder)
    git(folder, "reset", "-q", "--hard", "v1.7.2")
    for name in listed_by_script(kernel):
        shutil.copy(kernel / "scripts/dtc" / name, folder / name)
    for header in ("libfdt_env.h", "fdt.h"):
        edit(folder / "libfdt/libfdt.h", f'include "{header}"', f"include <{header}>")
    commit_all(folder, "What the kernel took")
    git(folder, "read-tree", "-u", "--reset", "v1.8.1")
    commit_all(folder, "Release 1.8.1")
    git(folder, "tag", "-f", "v1.8.1")
    return folder


@pytest.mark.parametrize("version", ["mainline", "5.10"])
def test_an_import_gives_the_files_of_the_trees_own_script(version, tmp_path):
    kernel, patch = part_of(version, tmp_path / "linux"), tmp_path / "dtc.patch"
    upstream, wanted = history_through(kernel, tmp_path / "dtc"), as_the_script_would(kernel)
    dtc("import", kernel, "-o", patch, upstream=upstream)
    git(kernel, "am", patch)
    assert snapshot(kernel) == wanted
    message = git(kernel, "log", "-1", "--format=%B")
    assert message.startswith("scripts/dtc: Update to upstream version v1.8.1\n")
    assert f"\n{git(upstream, 'rev-parse', 'HEAD')[:7]} Release 1.8.1\n" in message
    assert "no release" not in message and "Freeze-Recipe" not in message


@pytest.mark.matrix
def test_verify_compiles_device_trees_with_the_new_dtc(tmp_path):
    kernel, patch = inputs.kernel("mainline"), tmp_path / "dtc.patch"
    dtc("import", kernel, "-o", patch, upstream=history_through(kernel, tmp_path / "dtc"))
    words = "--patch", patch, "--arch", "arm64", "--json"
    host, dtbs, callers = dtc("verify", kernel, *words).json["builds"]
    assert "scripts/dtc/checks.c" in host["files"] and "lib/fdt_rw.c" in callers["files"]
    assert dtbs["status"] == "passed"

    # This dtc builds, and compiles nothing.
    lines = (kernel / "scripts/dtc/dtc.c").read_text().split("\n")
    at = lines.index("int main(int argc, char *argv[])") + 1
    patch.write_text(
        f"--- a/scripts/dtc/dtc.c\n+++ b/scripts/dtc/dtc.c\n@@ -{at + 1},2 +{at + 1},3 @@\n"
        f" {lines[at]}\n+\tif (argc) return 1;\n {lines[at + 1]}\n"
    )
    builds = dtc("verify", kernel, *words, "--config", "host,dtbs", expect=1).json["builds"]
    assert [build["status"] for build in builds] == ["passed", "failed"]
