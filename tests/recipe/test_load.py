import shutil

import pytest

from freeze_tool.recipe.load import load_recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped
from tests.support.run import edit

MISTAKES = [
    (
        "macros.toml",
        'undefine = ["NO_PREFETCH"]',
        'undefined = ["NO_PREFETCH"]',
        "Did you mean `undefine`?",
    ),
    ("macros.toml", 'undefine = ["NO_PREFETCH"]', 'undefine = "NO_PREFETCH"', "a list of strings"),
    (
        "macros.toml",
        'undefine = ["NO_PREFETCH"]',
        'undefine = ["NO PREFETCH"]',
        "not a C identifier",
    ),
    ("macros.toml", "[[varying]]", "[[variing]]", "Did you mean `varying`?"),
    ("macros.toml", "schema = 2", "schema = 3", "unknown schema 3"),
    ("sources.toml", 'to = "<linux/xxhash.h>"', "to = <linux/xxhash.h>", "not valid TOML"),
    ("sources.toml", 'to = "<linux/xxhash.h>"', 'to = "linux/limits.h"', "give <header>"),
    (
        "sources.toml",
        '[[include]]\nid = "xxhash-include"',
        '[[include]]\nid = "common"',
        "already used at",
    ),
    ("sources.toml", 'notice = ["BSD"', 'notice = ["(BSD"', "not a regular expression"),
    ("files.toml", 'to = "lib/zstd/common/"', 'to = "lib/../../x/"', "not a plain relative path"),
    ("files.toml", 'to = "lib/zstd/common/"', 'files = ["../*.c"]\nto = "a/"', "or a pattern"),
    ("kernel.toml", 'template = "kernel/mem.h"', 'template = "kernel/men.h"', "no template"),
]


@pytest.fixture
def rules(tmp_path):
    return shutil.copytree(shipped("rules/zstd"), tmp_path / "rules")


@pytest.mark.parametrize(("name", "old", "new", "words"), MISTAKES)
def test_a_mistake_is_named_with_its_line(rules, name, old, new, words):
    line = (rules / name).read_text().partition(old)[0].count("\n") + 1
    edit(rules / name, old, new)
    with pytest.raises(FreezeError) as caught:
        load_recipe(rules)
    assert f"{name}:{line}: " in caught.value.message
    assert words in caught.value.message + caught.value.hint


def test_the_hash_is_of_what_the_rules_say(rules):
    for path in rules.glob("*.toml"):
        path.write_bytes(
            b"\xef\xbb\xbf# caf\xe9\r\n" + path.read_bytes().strip().replace(b"\n", b"\r\n")
        )
    assert load_recipe(rules).digest == load_recipe().digest
    edit(rules / "macros.toml", 'ZSTD_LEGACY_SUPPORT = "0"', 'ZSTD_LEGACY_SUPPORT = "5"')
    assert load_recipe(rules).digest != load_recipe().digest


def test_one_file_of_several_is_not_enough(rules):
    with pytest.raises(FreezeError, match=r"0 \[\[library\]\] tables"):
        load_recipe(rules / "macros.toml")
