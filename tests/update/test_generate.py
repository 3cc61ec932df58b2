import re
import shutil

import pytest

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.csource.items import items
from freeze_tool.passes.document import Document
from freeze_tool.passes.run import run_passes
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support.files import shipped
from freeze_tool.update.generate import generate
from freeze_tool.upstream.locate import open_source
from freeze_tool.upstream.snapshot import Snapshot
from tests.support import inputs
from tests.support.importing import release_copy
from tests.support.run import freeze, snapshot

RULES = load_recipe()
FOREIGN = {"_MSC_VER", "__APPLE__", "__MINGW32__", "_M_X64", "__cplusplus", "__INTEL_COMPILER"}
NOTICE = "/* BSD or GPL licensed. */\n"


def with_files(**texts):
    """1.5.7, with new files or with text added to old ones."""
    files = dict(open_source(str(inputs.release("1.5.7")), RULES.lib).snapshot().files)
    for name, text in texts.items():
        path = "lib/" + name.replace("__", "/") + ".c"
        files[path] = files.get(path, NOTICE + '#include "../common/zstd_internal.h"\n') + text
    return generate(Snapshot.of(files, RULES.lib, "planted"), RULES)


@pytest.mark.parametrize("version", inputs.RELEASES)
def test_every_release(version, tmp_path):
    words = ("--upstream", inputs.upstream(), "--tag", version, "-o", tmp_path, "--json")
    findings = freeze("generate", *words, expect=0).json["findings"]
    assert all("<asm/cpufeature.h> cannot be checked" in each["message"] for each in findings)
    tree = {path: data.decode() for path, data in snapshot(tmp_path).items()}
    code = {path: text for path, text in tree.items() if path.endswith((".c", ".h"))}
    for path, text in code.items():
        assert text.startswith("// SPDX" if path.endswith(".c") else "/* SPDX"), path
        assert not FOREIGN & {name for d in lexer.directives(text) for name in groups.tested(d)}
        assert all(
            d.argument.startswith(('"', "<linux/", "<asm/")) for d in includes.directives(text)
        )
        quoted = (d.argument for d in includes.directives(text) if d.argument[0] == '"')
        assert all(includes.target(path, header) in tree for header in quoted), path
        assert "XXH" not in lexer.mask(text)
    objects = set(re.findall(r"\t(\S+)\.o", tree["lib/zstd/Makefile"]))
    assert {f"lib/zstd/{name}.c" for name in objects} == {p for p in tree if p.endswith(".c")}
    upstreams = {p: t for p, t in code.items() if p not in {rule.path for rule in RULES.owned}}
    assert (
        run_passes({p: Document.of(p, t) for p, t in upstreams.items()}, RULES).files == upstreams
    )


def test_the_templates_offer_the_api_of_linux_6_12():
    def declared(text):
        """Types and functions, without the names of parameters."""
        public = (i for i in items(text) if i.kind in ("prototype", "declaration"))
        return {re.sub(r" \w+(?= [,)])", "", item.code) for item in public}

    release = open_source(str(inputs.release("1.5.6")), RULES.lib).snapshot()
    ours = generate(release, RULES).files["include/linux/zstd.h"]
    assert declared(ours) == declared((inputs.kernel("6.12") / "include/linux/zstd.h").read_text())


@pytest.mark.parametrize(
    ("text", "kind", "name"),
    [
        ("long f(char *s) {\n return strtol(s, 0, 0); }\n", "forbidden-name", "strtol"),
        (
            "void *malloc(size_t);\nvoid *f(void) { return malloc(1); }\n",
            "forbidden-name",
            "malloc",
        ),
        ("void *f(void) {\n return __builtin_malloc(1); }\n", "forbidden-name", "malloc"),
        ("U64 f(void) {\n return XXH3_64bits(0, 0); }\n", "forbidden-name", "XXH3_64bits"),
        ("int f(void) {\n return toupper(1); }\n", "undefined-name", "toupper"),
        ("#ifdef __aarch64__\nvoid f(void) { abort(); }\n#endif\n", "forbidden-name", "abort"),
        ("int f(void) {\n return ZSTD_maxCLevel(); }\n", "module-dependency", "ZSTD_maxCLevel"),
    ],
)
def test_a_name_that_the_kernel_lacks_is_found_at_upstreams_line(text, kind, name):
    finding = with_files(common__new="#ifdef _WIN32\n#endif\n" + text).findings[0]
    assert (finding.kind, finding.severity) == (kind, "error")
    assert (finding.path, finding.line) == ("lib/common/new.c", 6)
    assert name in finding.message
    assert "rule" in finding.hint


def test_a_libc_name_that_nothing_reaches_is_no_error():
    text = "#ifdef _WIN32\nvoid f(void) { abort(); }\n#endif\n#define UNUSED(s) puts(s)\n"
    assert [f.severity for f in with_files(common__new=text).findings] == ["warning"]


def test_new_files_are_listed_and_what_they_share_is_exported():
    generated = with_files(
        common__new="static int twin;\nint one(void) { return twin; }\n",
        common__other="static long twin;\nint two(void) { return twin; }\n",
        decompress__new="unsigned three(void) {\n#ifdef __aarch64__\n"
        "return ZSTD_versionNumber();\n#endif\nreturn 0; }\n",
    )
    assert generated.findings == ()
    assert "\tcommon/new.o" in generated.files["lib/zstd/Makefile"]
    assert '"decompress/new.c"' in generated.files["lib/zstd/decompress_sources.h"]
    exports = generated.files["lib/zstd/zstd_common_module.c"]
    assert "EXPORT_SYMBOL_GPL(ZSTD_versionNumber);" in exports
    assert "(one)" not in exports


def test_a_refusal_writes_nothing(tmp_path):
    source = release_copy("1.5.7", tmp_path / "zstd")
    (source / "lib/common/new.h").write_text(NOTICE + "#include <stdio.h>\n")
    outcome = freeze("generate", "--upstream", source, "-o", tmp_path / "out", expect=1)
    assert "lib/common/new.h:2: error: #include <stdio.h>" in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_rule_that_matches_nothing_is_a_warning(tmp_path):
    rules = shutil.copytree(shipped("rules/zstd"), tmp_path / "rules")
    (rules / "more.toml").write_text(
        'schema = 1\n[[rename]]\nid = "idle"\nreason = "x"\nnames = { a_b_c = "d" }\n'
    )
    words = ("--upstream", inputs.release("1.5.7"), "--rules", rules, "-o", tmp_path / "out")
    assert "more.toml:2: warning: the rule idle" in freeze("generate", *words, expect=0).err


def test_earlier_output_is_replaced_but_no_other_file(tmp_path):
    freeze("generate", "--upstream", inputs.release("1.5.7"), "-o", tmp_path, expect=0)
    freeze("generate", "--upstream", inputs.release("1.5.6"), "-o", tmp_path, expect=0)
    assert not (tmp_path / "lib/zstd/compress/zstd_preSplit.c").exists()
    (tmp_path / "notes.txt").write_text("mine")
    before = snapshot(tmp_path)
    outcome = freeze("generate", "--upstream", inputs.release("1.5.7"), "-o", tmp_path, expect=2)
    assert "notes.txt" in outcome.err
    assert snapshot(tmp_path) == before


def test_an_export_is_not_hidden_by_another_files_macro():
    """zstd_internal.h makes FSE_isError a macro, and this file does not include it."""
    files = dict(open_source(str(inputs.release("1.5.7")), RULES.lib).snapshot().files)
    files["lib/decompress/zz.c"] = NOTICE + '#include "../common/fse.h"\n'
    files["lib/decompress/zz.c"] += "unsigned zz(size_t a) { return FSE_isError(a); }\n"
    generated = generate(Snapshot.of(files, RULES.lib, "planted"), RULES)
    assert "EXPORT_SYMBOL_GPL(FSE_isError);" in generated.files["lib/zstd/zstd_common_module.c"]
