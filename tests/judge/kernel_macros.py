"""`make kernel-macros`: the macros that real kernels define where a library is compiled."""

import re
import textwrap
from collections import defaultdict

from freeze_tool.judge.build import Build
from freeze_tool.judge.compiler import Compiler
from freeze_tool.judge.prepare import Configuration, Kbuild
from freeze_tool.judge.stub import find_stub
from freeze_tool.kbuild.toolchain import Toolchain, find_arch
from freeze_tool.kernel import probe
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support import files, tools
from freeze_tool.support.files import shipped
from freeze_tool.support.progress import silent
from tests.support import inputs

KERNELS = ("6.1", "6.12", "mainline")
# Beyond those that the rules name, the headers that a shipped library's releases include.
MORE_HEADERS = ("asm/cpufeature.h",)
_DEFINE = re.compile(r"(?m)^#define (\w+)(\()?(.*)")
# C reserves names with an underscore and a capital or a second one, so upstream declares none.
_RESERVED = re.compile(r"_[A-Z_]|CONFIG_")


def _defined(output):
    """Whether each macro takes arguments. `#define x x` changes nothing, and is left out."""
    return {
        name: bool(bracket)
        for name, bracket, body in _DEFINE.findall(output)
        if not _RESERVED.match(name) and body.strip() != name
    }


def of_kernel(version):
    """The macros of one tree, by the header that brings them."""
    recipe, tree = load_recipe(), KernelTree.open(inputs.kernel(version))
    paths = tree.below(recipe.lib.folder)
    toolchain = Toolchain.find(find_arch("x86_64"))
    stub = find_stub(tree, toolchain.arch, paths)
    modules = tuple(f"{module.config}=m!?" for module in recipe.module)
    kbuild, asked = Kbuild(tree, silent), Configuration(toolchain, recipe.lib.folder, modules)
    places = ("include", "arch/x86/include")
    headers = sorted({*recipe.kernel_headers, *MORE_HEADERS})
    headers = [h for h in headers if any(tree.exists(f"{place}/{h}") for place in places)]
    # What the stub has defined by the time that it includes a decompressor.
    before_library = re.sub(r'(?m)^#include ".*\.c"$', "", stub.text)
    with files.scratch() as scratch:
        build = Build(kbuild, tree, paths, (), asked, scratch)
        cached = kbuild.cache_of(tree.overlaid({stub.path: before_library}))
        compiler = Compiler(cached, toolchain, build.prepared, scratch, ())

        def read(path, text=None):
            result = compiler.run(path, "-E", "-dM", text=text)
            assert result.status == 0, result.err
            return _defined(result.out)

        source = build.sources[0]
        found = tools.in_parallel(lambda header: read(source, f"#include <{header}>\n"), headers)
        always = {probe.ALWAYS: read(source, ""), probe.PREBOOT: read(stub.path)}
    return dict(zip(headers, found, strict=True)) | always


def render():
    headers, called = defaultdict(set), {}
    for version in KERNELS:
        for header, defined in of_kernel(version).items():
            for name, takes_arguments in defined.items():
                headers[name].add(header)
                called[name] = called.get(name, True) and takes_arguments
    groups = defaultdict(list)
    for name in sorted(headers):
        brought_by = {probe.ALWAYS} if probe.ALWAYS in headers[name] else headers[name]
        groups[tuple(sorted(brought_by))].append(name)
    versions = ", ".join(KernelTree.open(inputs.kernel(version)).version for version in KERNELS)
    text = f"# Written by `make kernel-macros` from Linux {versions} on x86_64. Do not edit.\n"
    text += "# Each of `headers` defines these macros. Those in `called` take arguments.\n"
    for brought_by, names in sorted(groups.items()):
        text += f"\n[[group]]\nheaders = {list(brought_by)}\n"
        for key, wanted in (("plain", False), ("called", True)):
            words = " ".join(name for name in names if called[name] == wanted)
            lines = textwrap.wrap(words, 100, break_long_words=False)
            text += f"{key} = '''\n" + "".join(f"{line}\n" for line in lines) + "'''\n"
    return text


if __name__ == "__main__":
    shipped(*probe.LIST).write_text(render())
