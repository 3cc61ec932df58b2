"""What an import writes goes through real kbuild."""

import subprocess

import pytest

from tests.support import inputs
from tests.support.run import edit, freeze

CONFIGS = ("--config", "modules", "--config", "preboot", "--config", "callers")
matrix = pytest.mark.matrix


def imported(folder, version, tag, *words):
    kernel = ("--kernel", inputs.kernel(version))
    source = ("--upstream", inputs.upstream(), "--tag", tag)
    freeze("import", *source, *kernel, "-o", folder / "zstd.patch", *words, expect=0)
    return "verify", *kernel, "--patch", folder / "zstd.patch", "--json"


def assert_clean(result, builds):
    assert [build["status"] for build in result["builds"]] == ["passed"] * builds
    # sparse remarks on one line of upstream's own; the compiler must say nothing.
    assert [finding for finding in result["findings"] if "sparse: " not in finding["message"]] == []


@matrix
def test_1_6_0_links_as_three_modules_in_mainline(tmp_path):
    verify = imported(tmp_path, "mainline", "v1.6.0")
    assert_clean(freeze(*verify, "--arch", "x86_64", "--config", "modules", expect=0).json, 1)


@matrix
def test_and_does_not_once_an_export_is_removed(tmp_path):
    verify = imported(tmp_path, "6.12", "v1.5.7")
    kept = " EXPORT_SYMBOL_GPL(ZSTD_getErrorName);\n"
    edit(tmp_path / "zstd.patch", kept, f"-{kept[1:]}+\n")
    result = freeze(*verify, "--arch", "x86_64", "--config", "modules", expect=1).json
    assert any("ZSTD_getErrorName" in finding["message"] for finding in result["findings"])


@matrix
@pytest.mark.parametrize(
    ("version", "tag", "arch", "words"),
    [
        ("mainline", "v1.6.0", "x86_64", ()),
        ("6.12", "v1.6.0", "x86_64", ()),
        ("5.10", "v1.6.0", "x86_64", ()),
        ("6.12", "v1.5.7", "i386", ()),
        ("6.12", "v1.5.6", "x86_64", ()),
        ("6.1", "v1.6.0", "x86_64", ("--base", "v1.4.9", "--discard-local")),
    ],
)
def test_the_library_the_stub_and_every_caller_build(tmp_path, version, tag, arch, words):
    result = freeze(
        *imported(tmp_path, version, tag, *words), "--arch", arch, *CONFIGS, expect=0
    ).json
    assert_clean(result, 3)
    callers = result["builds"][-1]
    assert {"fs/btrfs/zstd.c", "fs/squashfs/zstd_wrapper.c"} <= set(callers["files"])
    # x86 has no EFI zboot.
    assert all("zboot" in path for path in callers["not_built"])


def test_x86_asks_the_kernel_for_bmi2_and_its_stub_does_not(tmp_path):
    out = tmp_path / "out"
    freeze("generate", "--upstream", inputs.upstream(), "--tag", "v1.6.0", "-o", out, expect=0)
    (out / "asm").mkdir()
    (out / "asm/cpufeature.h").touch()

    def expanded(*flags):
        argv = ["gcc", "-E", "-P", "-I", out, "-D__KERNEL__", "-DCONFIG_X86", *flags, "-"]
        source = '#include "lib/zstd/common/bmi2.h"\nZSTD_USE_BMI2(probed)\n'
        return subprocess.check_output(argv, input=source, text=True).strip()

    assert expanded() == "cpu_feature_enabled(X86_FEATURE_BMI2)"
    assert expanded("-D__DISABLE_EXPORTS") == "(probed)"  # as arch/x86/boot/compressed builds
