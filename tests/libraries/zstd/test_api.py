"""The rules and the templates, held against the real headers."""

import re
import subprocess
from functools import partial

import pytest

from freeze_tool.csource import groups, items, lexer
from freeze_tool.libraries.zstd.legacy import calls
from freeze_tool.libraries.zstd.legacy.api import load_api
from freeze_tool.libraries.zstd.legacy.header import adapter_names, defined_names, examine, template
from tests.support import inputs

API = load_api()


def test_every_old_name_has_one_rule(bare):
    text = bare.read(API.library.header)
    tables = [API.kept, API.renamed, API.constants, API.adapters, API.gone]
    named = sorted(name for table in tables for name in table)
    assert named == sorted(set(re.findall(r"\bZSTD\w+", lexer.mask(text))))
    header = examine(text, API)
    assert not header.added and not header.altered


def test_every_replacement_is_offered():
    offered = defined_names(template("kernel/zstd.h"))
    interim = defined_names(template("legacy/wrappers.h"))
    assert set(API.renamed.values()) <= offered & interim
    assert set(API.adapters.values()) <= adapter_names()
    assert calls.functions() <= {*API.adapters, *API.gone}


def test_the_wrappers_have_their_final_signatures():
    final = {item.name: item.code for item in items.items(template("kernel/zstd.h"))}
    functions = [i for i in items.items(template("legacy/wrappers.h")) if i.kind == "function"]
    assert len(functions) > 20
    for item in functions:
        assert item.code.removeprefix("static inline ").partition("{")[0] + ";" == final[item.name]


@pytest.mark.parametrize("release", inputs.RELEASES)
def test_each_release_has_the_names_that_callers_keep(release):
    lib = inputs.release(release) / "lib"
    text = "".join(path.read_text() for path in (lib / "zstd.h", *lib.rglob("zstd_errors.h")))
    wanted = API.kept | set(re.findall(r"ZSTD\w+", " ".join(API.constants.values())))
    assert wanted <= set(lexer.words(text))


@pytest.mark.parametrize("release", inputs.RELEASES)
def test_each_macro_that_callers_keep_has_its_old_value(bare, release, tmp_path):
    old = bare.read(API.library.header)
    macros = sorted(API.kept & {macro.name for macro in groups.definitions(old)})
    pairs = {**{name: name for name in macros}, **API.constants}
    pairs = {old: new for old, new in pairs.items() if not re.match("ZSTD_(error|bt)", old)}

    def values(header, expressions):
        shown = "".join(f'printf("%lld\\n", (long long)({each}));' for each in expressions)
        source = f"#include <stdio.h>\n{header}\nint main(void) {{ {shown} }}\n"
        run = partial(subprocess.run, check=True, capture_output=True, text=True)
        run(["gcc", "-w", "-xc", "-", "-o", tmp_path / "values"], input=source)
        return dict(zip(pairs, run([tmp_path / "values"]).stdout.split(), strict=True))

    new = f'#define ZSTD_STATIC_LINKING_ONLY\n#include "{inputs.release(release)}/lib/zstd.h"'
    assert len(macros) > 5 and values(new, pairs.values()) == values(old, pairs)
