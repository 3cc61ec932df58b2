"""Steps that the judge's tests share."""

from tests.support.run import commit_all


def judged(toy, *words, expect=0, env=None):
    words = ("--no-cleanups", "--json", "-o", toy.patch, "--tag", "HEAD", *words)
    report = toy.run("import", *words, expect=expect, env=env).json
    assert toy.patch.exists() == (expect == 0)
    toy.patch.unlink(missing_ok=True)
    return report


def the_finding(toy):
    (finding,) = judged(toy, expect=1)["findings"]
    return finding


def append(path, text):
    """Add to a file or make it. Gives the number of the first new line."""
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.read_text() if path.exists() else ""
    old += "\n" if old.endswith("\\\n") else ""
    path.write_text(old + text)
    return old.count("\n") + 1


def rename_upstream(toy, old, new):
    for path in (toy.upstream / "src").iterdir():
        path.write_text(path.read_text().replace(old, new))
    commit_all(toy.upstream, f"Rename {old}")


def function(name, body, result="size_t", parameters="void"):
    head = f"{result} {name}({parameters})"
    return f"{head}; {head} {{ {body} }}\n"
