"""Real kbuild, on single objects."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from freeze_tool.kbuild.build import Builder
from freeze_tool.kbuild.objects import compile_files
from freeze_tool.kbuild.toolchain import Toolchain, find_arch
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.errors import FreezeError
from tests.kbuild.trees import small_tree
from tests.support import inputs

CALLER = "crypto/zstd.c"


@pytest.fixture(scope="module")
def linux():
    return KernelTree.open(inputs.kernel("6.12"))


def opened(linux):
    return Builder(linux).open(Toolchain.find(find_arch("x86_64")), {})


@pytest.mark.matrix
def test_errors_and_warnings_come_with_their_places(linux, tmp_path, monkeypatch):
    monkeypatch.setenv("KCONFIG_CONFIG", str(tmp_path / "users.config"))
    broken = "lib/decompress_unzstd.c"
    planted = {
        CALLER: linux.read(CALLER) + "int no_prototype(void) { return 0; }\n",
        broken: "#error planted\n",
    }
    result = compile_files(linux.overlaid(planted), [CALLER, broken])
    assert (result.ok, result.built) == (False, (CALLER,))
    assert [(error.path, error.line) for error in result.errors] == [(broken, 1)]
    (warning,) = result.warnings
    assert (warning.path, warning.line) == (CALLER, planted[CALLER].count("\n"))
    assert "no_prototype" in warning.message
    assert not os.listdir(tmp_path)


@pytest.mark.matrix
def test_a_file_that_nothing_reaches_is_left_out_only_if_it_is_optional(linux):
    stub = "drivers/firmware/efi/libstub/arm64-stub.c"
    assert not compile_files(linux, [CALLER, stub]).ok
    result = compile_files(linux, [CALLER, stub], optional=[CALLER, stub])
    assert (result.ok, result.built) == (True, (CALLER,))


def test_an_option_that_the_tree_does_not_have_is_not_known(linux):
    with opened(linux) as build:
        assert build.known(["RENAMED=y", "PROC_FS=y", "ZSMALLOC=m!?"]) == [
            "PROC_FS=y",
            "ZSMALLOC=m!?",
        ]


def test_a_part_of_a_tree_is_refused(tmp_path):
    with pytest.raises(FreezeError, match="cannot be built: it has no Kconfig"):
        Builder(small_tree(tmp_path))


@pytest.mark.matrix
def test_a_dropped_option_and_a_hostile_name_are_errors(linux):
    with opened(linux) as build:
        (error,) = build.configure(["BLOCK=y", "BLK_DEV=y", "ZRAM=m", "NO_SUCH=y?"]).errors
        assert error.message == "CONFIG_ZRAM=m did not stick: it is n"
        for name in ("--eval=x", "CC=true", "a b.o", "$(x).o"):
            with pytest.raises(FreezeError, match="cannot build a file named"):
                build.make(name)


@pytest.mark.matrix
def test_a_damaged_build_folder_is_rebuilt(linux):
    assert compile_files(linux, [CALLER]).ok
    with opened(linux) as build:
        (build.path / "crypto/.zstd.o.cmd").write_text("not a makefile\n")
    assert compile_files(linux, [CALLER]).ok


@pytest.mark.matrix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_build_that_is_stopped_leaves_no_child_and_the_next_one_works(linux, number):
    slow = "lib/zstd/compress/zstd_lazy.c"
    program = (
        "import os, sys, pathlib, freeze_tool.kbuild as k, freeze_tool.kernel.tree as t\n"
        "tree = t.KernelTree.open(pathlib.Path(sys.argv[1]))\n"
        "text = tree.read(sys.argv[2]) + f'int unique{os.getpid()};'\n"
        "k.compile_files(tree.overlaid({sys.argv[2]: text}), [sys.argv[2]])"
    )

    def members(session):
        listed = subprocess.run(["ps", "-wwo", "stat=,args=", "-s", session], capture_output=True)
        return [line for line in listed.stdout.decode().splitlines() if line[0] != "Z"]

    argv = [sys.executable, "-c", program, linux.root, slow]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as process:
        children, make = Path(f"/proc/{process.pid}/task/{process.pid}/children"), ""
        while not (make and any("cc1" in each and slow in each for each in members(make))):
            assert process.poll() is None
            time.sleep(0.2)
            make = children.read_text().strip()
        process.send_signal(number)
    if number == signal.SIGINT:
        time.sleep(1)
        assert members(make) == []
    assert compile_files(linux, [CALLER]).ok
    assert members(make) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("blob.S", '\t.incbin\t"lib/blob.bin"\n'),
        ("blob.c", 'asm(".incbin\\t\\"lib/blob.bin\\"");\n'),
    ],
)
def test_an_included_binary_is_never_taken_from_the_compiler_cache(linux, name, text):
    assert shutil.which("ccache")
    files = {f"lib/{name}": text, "lib/Makefile": linux.read("lib/Makefile") + "obj-y += blob.o\n"}
    with opened(linux.overlaid(files)) as build:
        assert build.configure([]).ok
        for payload in (b"the old kernel", b"the new kernel"):
            build.forget(["lib/blob.o", "lib/.blob.o.cmd"])
            (build.path / "lib").mkdir(exist_ok=True)
            (build.path / "lib/blob.bin").write_bytes(payload)
            assert build.make("lib/blob.o", "lib/sort.o").ok
            assert payload in (build.path / "lib/blob.o").read_bytes()
        assert "ccache gcc" in (build.path / "lib/.sort.o.cmd").read_text()
