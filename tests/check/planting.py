"""Private copies of 1.5.7 and of the rules, with one fault each."""

import shutil
from dataclasses import replace

from freeze_tool.check.subject import Subject
from freeze_tool.recipe.load import load_recipe
from freeze_tool.support.files import shipped
from freeze_tool.update.generate import generate
from freeze_tool.upstream.locate import open_source
from tests.support import inputs
from tests.support.run import edit, freeze

# Small files, so that a fault in one is cheap to compile.
HIST = "lib/compress/hist.c"
DDICT = "lib/decompress/zstd_ddict.c"
DECOMPRESS = "lib/decompress/zstd_decompress.c"


def check(upstream, *words, expect, **how):
    return freeze("check", "--upstream", upstream, *words, expect=expect, **how)


def findings(upstream, stage, *words, expect=1):
    return check(upstream, "--stage", stage, "--json", *words, expect=expect).json["findings"]


def line_of(path, text):
    content = path.read_text(errors="surrogateescape")
    return content.count("\n", 0, content.index(text)) + 1


def append(root, path, code, mark):
    """Adds code to a file, and returns the place of `mark` in it."""
    with (root / path).open("a") as stream:
        stream.write(f"\n{code}\n")
    return path, line_of(root / path, mark)


def plant(root, path, old, new):
    """Returns the place of the new text."""
    line = line_of(root / path, old)
    edit(root / path, old, new)
    return path, line


def function(signature, *lines):
    return "\n".join([f"{signature};", signature, "{", *lines, "}"])


def only(found, kind, place=None):
    """The one finding of a kind, which must be at that place."""
    (match,) = [f for f in found if f["kind"] == kind and place in (None, (f["path"], f["line"]))]
    return match


def rules_with(folder, text="", **edits):
    """The shipped rules with more of them, or with `file=(old, new)` changed."""
    shutil.copytree(shipped("rules/zstd"), folder)
    (folder / "planted.toml").write_text(f"schema = 1\n{text}")
    for name, (old, new) in edits.items():
        edit(folder / f"{name}.toml", old, new)
    return folder


def rule(table, body):
    return f'[[{table}]]\nid = "planted"\nreason = "A test."\n{body}\n'


def subject_of(folder):
    rules = load_recipe()
    release = open_source(str(folder), rules.lib).snapshot()
    return Subject(release, rules, generate(release, rules))


def subject_with(path, old, new):
    """1.5.7 with a fault in a generated file, such as one that the kernel owns."""
    subject = subject_of(inputs.release("1.5.7"))
    generated = subject.generated
    assert old in generated.files[path]
    text = generated.files[path].replace(old, new, 1)
    if path in generated.wired.files:
        wired = replace(generated.wired, files={**generated.wired.files, path: text})
        return replace(subject, generated=replace(generated, wired=wired))
    documents = dict(generated.transformed.documents)
    documents[path] = replace(documents[path], text=text)
    transformed = replace(generated.transformed, documents=documents)
    return replace(subject, generated=replace(generated, transformed=transformed))


def run_stage(stage, subject):
    return [finding.as_json() for finding in stage(subject, lambda _: None, 0).findings]
