"""Each fault of a tag's signature is called what it is, with real GnuPG and OpenSSH."""

import subprocess

import pytest

from freeze_tool.git.repository import Repository
from freeze_tool.upstream.repository import of_tag
from tests.support.run import commit_all, git

SIGNER = "tests@example.invalid"
LONG_AGO = "20200101T000000"


def run(*argv):
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def rewrite(repo, change):
    (repo / "tag").write_text(change(git(repo, "cat-file", "tag", "v1") + "\n"))
    git(repo, "update-ref", "refs/tags/v1", git(repo, "hash-object", "-wt", "tag", "tag"))


def tamper(tag):
    return tag.replace("Signed", "Forged")


def damage(tag):
    *lines, _, _, end = tag.splitlines(keepends=True)
    return "".join([*lines, end])


def fault(repo):
    found = of_tag(Repository(repo), "v1")
    assert not found.verified
    return found.description


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "repo").mkdir()
    commit_all(tmp_path / "repo", "First")
    return tmp_path / "repo"


@pytest.fixture
def keyring(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("gpg")  # short, as the agent's socket lies in it
    monkeypatch.setenv("GNUPGHOME", str(home))
    yield home
    run("gpgconf", "--kill", "all")


def sign_long_ago(repo, keyring, key_lasts="never", signature_lasts="0"):
    settings = keyring / "gpg.conf"
    settings.write_text(f"faked-system-time {LONG_AGO}!\ndefault-sig-expire {signature_lasts}\n")
    make = ("--quick-generate-key", SIGNER, "ed25519", "sign", key_lasts)
    run("gpg", "--batch", "--passphrase=", *make)
    git(repo, "tag", "-u", SIGNER, "-m", "Signed", "v1")
    settings.unlink()


def test_a_revoked_pgp_key(repo, keyring):
    sign_long_ago(repo, keyring)
    assert of_tag(Repository(repo), "v1").verified
    (certificate,) = keyring.glob("openpgp-revocs.d/*.rev")
    certificate.write_text(certificate.read_text().replace(":-----BEGIN", "-----BEGIN"))
    run("gpg", "--batch", "--import", certificate)
    assert "the key is revoked" in fault(repo)


def test_an_expired_pgp_key(repo, keyring):
    sign_long_ago(repo, keyring, key_lasts="1d")
    assert "the key has expired" in fault(repo)


def test_an_expired_pgp_signature(repo, keyring):
    sign_long_ago(repo, keyring, signature_lasts="1d")
    assert "the signature has expired" in fault(repo)


CHANGES = [(tamper, "BAD, it does not match the tag"), (damage, "BAD, the signature is damaged")]


@pytest.mark.parametrize(("change", "words"), CHANGES)
def test_a_changed_pgp_tag(repo, keyring, change, words):
    sign_long_ago(repo, keyring)
    rewrite(repo, change)
    assert words in fault(repo)


@pytest.fixture
def ssh_key(repo):
    """The public key, which has signed the tag and is an allowed signer."""
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", repo / "key")
    git(repo, "config", "gpg.format", "ssh")
    git(repo, "config", "gpg.ssh.allowedSignersFile", repo / "signers")
    git(repo, "tag", "-u", repo / "key", "-m", "Signed", "v1")
    public = (repo / "key.pub").read_text()
    (repo / "signers").write_text(f"{SIGNER} {public}")
    return public


def test_a_good_ssh_signature_names_its_key(repo, ssh_key):
    fingerprint = run("ssh-keygen", "-lf", repo / "key.pub").split()[1]
    found = of_tag(Repository(repo), "v1")
    assert (found.verified, found.description) == (True, f"good, made by key {fingerprint}")


@pytest.mark.parametrize(("change", "words"), CHANGES)
def test_a_changed_ssh_tag(repo, ssh_key, change, words):
    rewrite(repo, change)
    assert words in fault(repo)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ('{signer} valid-before="20200101" {key}', "had expired"),
        ('{signer} valid-after="20990101" {key}', "not yet valid"),
        ("", "not among the allowed signers"),
    ],
)
def test_an_ssh_key_that_is_not_allowed(repo, ssh_key, entry, words):
    (repo / "signers").write_text(entry.format(signer=SIGNER, key=ssh_key))
    assert words in fault(repo)


def test_a_revoked_ssh_key(repo, ssh_key):
    git(repo, "config", "gpg.ssh.revocationFile", repo / "revoked")
    assert "revocationFile is missing" in fault(repo)  # git itself only warns, and passes it
    (repo / "revoked").write_text(ssh_key)
    assert "the key is revoked" in fault(repo)


def test_ssh_without_a_list_of_signers(repo, ssh_key):
    git(repo, "config", "--unset", "gpg.ssh.allowedSignersFile")
    assert "allowedSignersFile is not set" in fault(repo)


def test_a_verifier_that_is_missing(repo, ssh_key):
    git(repo, "config", "gpg.ssh.program", repo / "no-such-program")
    assert "git cannot verify it" in fault(repo)
