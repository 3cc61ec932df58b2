"""The flags of each build."""

import platform
from collections.abc import Sequence

from freeze_tool.check.compiler import Flavour, accepted
from freeze_tool.support import tools

# kbuild also reads the compiler's header before each file.
_KERNEL = (
    *("-std=gnu11", "-nostdinc", "-Iinclude", "-Istandin", "-include", "linux/compiler.h"),
    *("-D__KERNEL__", "-funsigned-char", "-fshort-wchar", "-fno-common", "-fno-strict-aliasing"),
    "-fno-delete-null-pointer-checks",
)
_CODE = (
    *("-O2", "-fno-PIE", "-fno-strict-overflow", "-fno-stack-protector", "-fno-stack-check"),
    *("-fno-asynchronous-unwind-tables", "-mno-sse", "-mno-mmx", "-mno-sse2", "-mno-avx"),
    "-msoft-float",
)
_WARNINGS = (
    *("-Wall", "-Wextra", "-Wundef", "-Wvla", "-Wmissing-declarations", "-Wmissing-prototypes"),
    *("-Werror=implicit-function-declaration", "-Werror=implicit-int", "-Werror=return-type"),
    *("-Werror=strict-prototypes", "-Werror=date-time", "-Werror=incompatible-pointer-types"),
    *("-Wno-format-security", "-Wno-trigraphs", "-Wno-pointer-sign", "-Wno-sign-compare"),
    *("-Wno-unused-parameter", "-Wno-missing-field-initializers", "-Wno-type-limits"),
    *("-Wno-shift-negative-value", "-Wno-override-init", "-Wno-unused-const-variable"),
)
_WHERE_KNOWN = (
    *("-fstrict-flex-arrays=3", "-fconserve-stack", "-fno-allow-store-data-races"),
    *("-Wimplicit-fallthrough=5", "-Wcast-function-type", "-Wenum-conversion", "-Wno-gnu"),
    *("-Wno-unused-but-set-variable", "-Wno-maybe-uninitialized", "-Wno-dangling-pointer"),
    *("-Wno-array-bounds", "-Wno-stringop-overflow", "-Wno-address-of-packed-member"),
    *("-Wno-tautological-constant-out-of-range-compare", "-Wno-enum-enum-conversion"),
)
_WORDS = {
    64: ("-m64", "-mno-80387", "-mno-red-zone", "-mcmodel=kernel"),
    32: ("-m32", "-march=i686", "-mregparm=3", "-freg-struct-return", "-ffreestanding"),
}
_OWN = {
    "gcc": ("-mno-fp-ret-in-387",),
    "clang": ("--target=x86_64-linux-gnu", "-Wimplicit-fallthrough"),
}
_STACK = {
    "gcc": {64: "-mpreferred-stack-boundary=3", 32: "-mpreferred-stack-boundary=2"},
    "clang": {64: "-mstack-alignment=8", 32: "-mstack-alignment=4"},
}
WORD_BITS = tuple(_WORDS)
_CHECKED = (*_KERNEL, "-w", "-g1", "-fno-omit-frame-pointer")
# Compressors wrap pointers on purpose, which the kernel's -fno-strict-overflow allows.
_UNDEFINED = ("-fno-sanitize=pointer-overflow", "-fno-sanitize-recover=undefined")


def x86_gcc() -> str:
    """The builds are for x86 on any host, so that a frame has the same size everywhere."""
    if platform.machine() in ("x86_64", "AMD64"):
        return "gcc"
    tools.require("x86_64-linux-gnu-gcc", "gcc-x86-64-linux-gnu")
    return "x86_64-linux-gnu-gcc"


def freestanding(family: str, bits: int) -> Flavour:
    """As kbuild compiles for x86."""
    compiler = x86_gcc() if family == "gcc" else family
    flags = (*_KERNEL, *_CODE, *_OWN[family], *_WORDS[bits], _STACK[family][bits], *_WARNINGS)
    return Flavour(f"{family} {bits}-bit", compiler, flags + accepted(compiler, _WHERE_KNOWN))


def preboot(flavour: Flavour) -> Flavour:
    """The stub is position-independent, and has no use for exports."""
    flags = tuple(flag for flag in flavour.flags if flag not in ("-fno-PIE", "-mcmodel=kernel"))
    own: tuple[str, ...] = ("-xc", "-fPIE", "-ffreestanding", "-include", "check/hidden.h")
    own += ("-D__DISABLE_EXPORTS", "-DSTATIC=static")
    return Flavour(f"{flavour.name} pre-boot", flavour.compiler, flags + own)


def address(own: Sequence[str]) -> Flavour:
    """Array bounds are as strict as the kernel's, and an address fault can be stepped over.

    Here and below, `own` are the library's flags.
    """
    flags = ("-O0", "-fsanitize=address,undefined,bounds-strict", *_UNDEFINED)
    recover = "-fsanitize-recover=address,bounds,bounds-strict"
    return Flavour("ASan and UBSan", "gcc", (*_CHECKED, *own, *flags, recover))


def memory(own: Sequence[str]) -> Flavour:
    return Flavour("MSan", "clang", (*_CHECKED, *own, "-O0", "-fsanitize=memory"))


def fuzzing(own: Sequence[str]) -> Flavour:
    flags = ("-O1", "-fsanitize=fuzzer,address,undefined", *_UNDEFINED)
    return Flavour(
        "libFuzzer", "clang", (*_CHECKED, *own, *flags, "-fsanitize-recover=array-bounds")
    )


def hosted(flavour: Flavour) -> Flavour:
    """For the one file of the harness that talks to libc."""
    flags = (flag for flag in flavour.flags if flag.startswith(("-fsanitize", "-fno-sanitize")))
    return Flavour(flavour.name, flavour.compiler, (*flags, "-O1", "-g1"))
