"""`audit --advisories`, `--vex` and `pick CVE-…`, on the toy library."""

import json

import pytest

from freeze_tool.recipe.load import load_recipe
from freeze_tool.support.files import write_tree
from freeze_tool.upstream.advisories import of_recipe
from tests.pick.histories import BOUND, ODD, changed_lines, commit
from tests.support.run import commit_all, git

ZERO = "Refuse a run of no bytes"


def record(name, *fixed, **more):
    events = [{"introduced": "0"}, *({"fixed": each} for each in fixed)]
    affected = [{"ranges": [{"type": "GIT", "repo": "https://example.invalid", "events": events}]}]
    return {"id": name, "modified": "2025-01-01T00:00:00Z", "affected": affected, **more}


def saved(toy, *records):
    write_tree(toy.root / "osv", {f"{each['id']}.json": json.dumps(each) for each in records})
    return toy.root / "osv"


def answers(run, *words):
    return {each["id"]: each for each in run("audit", *words, "--json").json["advisories"]}


def add_file(toy, path):
    write_tree(toy.upstream, {path: "int main(void) { return 0; }\n"})
    return commit_all(toy.upstream, f"Fix {path}")


def list_in_recipe(toy, name, fix):
    text = f'schema = 1\n[[advisory]]\nid = "{name}"\ncommits = ["{fix}"]\n'
    write_tree(toy.recipe, {"commands/audit.toml": text})


def test_each_record_gets_an_answer_and_only_evidence_gives_not_affected(toy, run):
    taken = commit(toy, "Fix the bound", ("src/pack.c", BOUND, "    return 2 * size + 1;\n"))
    run("pick", taken, "--apply")
    later = commit(toy, "Fix the total", ("src/unpack.c", "total += in[at];", "total += 1U;"))
    note = commit(toy, "Explain", ("src/unpack.c", ODD, "    /* Pairs. */\n" + ODD))
    expected = {
        "A-lacked": ([toy.commit_of(ZERO)], "affected"),
        "A-half-taken": ([taken, toy.commit_of(ZERO)], "affected"),
        "A-taken": ([taken], "fixed"),
        "A-later-code": ([later], "not_affected"),
        "A-tool": ([add_file(toy, "cli/main.c")], "not_affected"),
        "A-old-path": ([add_file(toy, "unpack.c")], "under_investigation"),
        "A-test": ([add_file(toy, "tests/one.c")], "under_investigation"),
        "A-comment": ([note], "under_investigation"),
        "A-release": ([toy.commit_of("Release 1.1.0")], "under_investigation"),
        "A-absent": ([taken, "1" * 40], "under_investigation"),
        "A-no-commit": ([], "under_investigation"),
    }
    folder = saved(toy, *(record(name, *fixed) for name, (fixed, _) in expected.items()))
    found = answers(run, "--advisories", folder, "--vex", toy.root / "vex.json")
    wanted = {name: status for name, (_, status) in expected.items()}
    assert {name: each["status"] for name, each in found.items()} == wanted
    assert [each["affects"] for each in found.values()] == ["yes"] * 2 + ["unknown"] * 6 + [
        "no"
    ] * 3
    assert "cli/main.c" in found["A-tool"]["evidence"]
    assert "does not have this commit" in found["A-absent"]["evidence"]

    vex = json.loads((toy.root / "vex.json").read_text())
    assert {"@context", "@id", "author", "timestamp", "version"} < vex.keys()
    assert {each["vulnerability"]["name"]: each["status"] for each in vex["statements"]} == wanted
    for each in vex["statements"]:
        assert each["products"][0]["subcomponents"] == [{"@id": "pkg:generic/toy@v1.0.0"}]
        assert ("justification" in each) == (each["status"] == "not_affected")
        assert ("action_statement" in each) == (each["status"] == "affected")


def test_a_fix_that_came_with_the_base_counts_until_the_kernel_undoes_it(toy, run):
    run("import", "--no-cleanups", "--apply")
    release = record("A-release", toy.commit_of("Release 1.1.0"))
    folder = saved(toy, record("A-fix", toy.commit_of(ZERO)), release)
    assert {each["status"] for each in answers(run, "--advisories", folder).values()} == {"fixed"}
    toy.commit_kernel("Allow empty runs", "lib/toy/unpack.c", "run == 0 || ", "")
    assert answers(run, "--advisories", folder)["A-fix"]["affects"] == "yes"


def test_a_check_that_joins_a_young_test_is_still_missing(toy, run):
    null = "    if (!dst)\n        return TOY_ERROR;\n"
    commit(toy, "Refuse NULL", ("src/unpack.c", ODD, null + ODD))
    fix = commit(toy, "Fix a wrap", ("src/unpack.c", "if (!dst)", "if (!dst || room > 9999)"))
    (found,) = answers(run, "--advisories", saved(toy, record("A-1", fix))).values()
    assert found["affects"] == "yes" and "`room > 9999`" in found["evidence"]


def test_the_recipes_cves_are_audited_and_picked_by_name(toy, run):
    assert "lists no advisory" in run("audit", "--advisories", expect=2).err
    list_in_recipe(toy, "CVE-2099-1", toy.commit_of(ZERO))
    assert answers(run, "--missing")["CVE-2099-1"]["affects"] == "yes"
    # The record knows only the release, and the recipe knows the fix.
    other = record("GHSA-1", toy.commit_of("Release 1.1.0"), aliases=["CVE-2099-1"])
    assert answers(run, "--advisories", saved(toy, other))["GHSA-1"]["affects"] == "yes"
    assert "These are known: CVE-2099-1" in run("pick", "CVE-2099-2", "--apply", expect=2).err
    run("pick", "cve-2099-1", "-o", toy.patch)
    assert "run == 0" in changed_lines(toy.patch)[1]


def test_a_record_is_picked_by_the_pull_request_that_it_links_to(toy, run):
    git(toy.upstream, "checkout", "-qb", "fix")
    commit(toy, "Fix the bound", ("src/pack.c", BOUND, "    return 2 * size + 1;\n"))
    git(toy.upstream, "checkout", "-q", "main")
    git(toy.upstream, "merge", "-q", "--no-ff", "-m", "Merge the fix", "fix")
    link = {"type": "FIX", "url": f"https://example.invalid/commit/{toy.commit_of('Merge the')}"}
    release = toy.commit_of("Release 1.1.0")
    records = record("A-1", references=[link]), record("A-2", release), record("A-3", "1" * 40)
    words = "--advisories", saved(toy, *records), "-o", toy.patch
    assert "only the release" in run("pick", "A-2", *words, expect=2).err
    assert "lacks 111111111111" in run("pick", "A-3", *words, expect=2).err
    run("pick", "A-1", *words)
    assert changed_lines(toy.patch)[1] == "+    return 2 * size + 1;"


def test_yaml_and_files_as_people_save_them_are_read(toy, run):
    fix = toy.commit_of(ZERO)
    as_yaml = f"id: A-1\naffected:\n- ranges:\n  - type: GIT\n    events:\n    - fixed: {fix}"
    as_list = "\ufeff" + json.dumps([record("A-2", fix)], indent=1).replace("\n", "\r\n")
    write_tree(toy.root / "osv", {"a/1.yaml": as_yaml, "2.json": as_list, ".ci/x.yml": "on: push"})
    found = answers(run, "--advisories", toy.root / "osv")
    assert {name: each["affects"] for name, each in found.items()} == {"A-1": "yes", "A-2": "yes"}


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("a.json", "[,]", "line 1"),
        ("a.yaml", "a: [", "not an OSV record"),
        ("a.json", '{"cveMetadata": {}}', "no `id`"),
        ("a.json", '{"id": "A-1", "affected": [1]}', "`affected` has the wrong type"),
        ("a.json", json.dumps(record("A-1", "--all")), "not a commit's hash"),
        ("a.txt", "", "holds no OSV record"),
    ],
)
def test_what_is_not_osv_is_refused(toy, run, name, text, problem):
    write_tree(toy.root / "osv", {name: text})
    words = "--advisories", toy.root / "osv", "--vex", toy.root / "vex.json"
    assert problem in run("audit", *words, expect=2).err
    assert not (toy.root / "vex.json").exists()


@pytest.mark.parametrize("library", ["zstd", "lz4"])
def test_the_shipped_cves_name_whole_commits_and_a_link(library):
    listed = of_recipe(load_recipe(library=library))
    assert listed
    for each in listed:
        assert each.link.endswith(each.id) and {len(name) for name in each.commits} == {40}
