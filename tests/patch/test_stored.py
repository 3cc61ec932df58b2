"""The messages that earlier releases wrote into users' commits must always open."""

from pathlib import Path

from freeze_tool.patch.provenance import Ref, read_provenance
from freeze_tool.pick.report import PickRecord
from tests.support.run import freeze

TESTS = Path(__file__).parents[1]


def trailers_of(message):
    return [tuple(line.split(": ")) for line in message.split("\n") if line.startswith("Freeze-")]


def test_an_import_in_format_1():
    found = read_provenance((TESTS / "review/fixtures/message-36fea58.txt").read_text())
    assert (found.format, found.base.name, found.target.name) == (1, "v1.5.2", "v1.5.7")


def test_an_import_in_format_2_with_its_rules():
    found = read_provenance((TESTS / "patch/fixtures/import-26925e9.txt").read_text())
    assert (found.tool, found.rules) == ("0.2.0", "238bf12c4b8c5893")
    assert found.base == Ref(
        "v1.0.0", "ecf7d08ff93f01d365ccf06a833af5c55e61f4bb", "07235635fb72f8ca"
    )
    assert found.target.name == "v1.1.0" and found.options == ("--no-cleanups",)
    assert found.rules_diff.startswith("--- /dev/null\n+++ b/toy/rules.toml\n")


def test_a_pick():
    message = (TESTS / "patch/fixtures/pick-26925e9.txt").read_text()
    found = PickRecord.read(message)
    assert found.commit == "2ccfac7be1e9b04e1cabf3e65e70eab0d30d32c6"
    assert found.chosen().prefer == "kernel" and found.trailers() == trailers_of(message)


def test_an_import_with_its_rules_in_trailers_still_reviews(toy):
    toy.run("import", "--no-cleanups", "-o", toy.patch, expect=0)
    headers, _, rest = toy.patch.read_text().partition("\n\n")
    message = (TESTS / "patch/fixtures/import-26925e9.txt").read_text()
    toy.patch.write_text(f"{headers}\n\n{message}---\n{rest[rest.index('diff --git') :]}")
    inputs = "--upstream", toy.upstream, "--kernel", toy.kernel
    assert "not the shipped ones" in freeze("review", *inputs, "--patch", toy.patch, expect=0).out
