"""Say what a tag's signature is worth, from the words of the program that checked it.

The exit code of `git verify-tag` is not enough: it is 1 for a forgery and for an unknown key
alike, and whether an expired key passes depends on the version of git.
"""

import re

from freeze_tool.git.repository import Repository
from freeze_tool.support import gitenv
from freeze_tool.upstream.snapshot import Signature

_KEY = re.compile(
    r"(?m)^\[GNUPG:\] (?:VALIDSIG|ERRSIG|BADSIG) ([0-9A-F]+)|^Good .* key (SHA256:\S+)$"
)
_FORGED = "BAD, it does not match the tag"
# The first that matches counts. GnuPG's status lines come first, then ssh-keygen's messages.
_FAULTS = (
    (r"^\[GNUPG:\] BADSIG ", _FORGED),
    (r"^\[GNUPG:\] REVKEYSIG ", "BAD, signed{by} but the key is revoked"),
    (r"^\[GNUPG:\] EXPKEYSIG ", "not verified, signed{by} but the key has expired"),
    (r"^\[GNUPG:\] EXPSIG ", "not verified, signed{by} but the signature has expired"),
    (r"^\[GNUPG:\] NO_PUBKEY ", "not verified, signed{by} but the key is not in the keyring"),
    (r"^\[GNUPG:\] (NODATA|BADARMOR) ", "BAD, the signature is damaged"),
    (r"^Signature verification failed", _FORGED),
    (r"^(Couldn't parse signature|(\w+: )?sshsig_\w+:)", "BAD, the signature is damaged"),
    (
        r"^warning: ssh signing revocation file",
        "not verified, signed{by} but the file in gpg.ssh.revocationFile is missing",
    ),
)
# These count only after a failure: another line of the allowed signers may admit the key.
_UNTRUSTED = (
    (r"key has expired", "the key had expired by the tag's date"),
    (r"key is not yet valid", "the key was not yet valid at the tag's date"),
    (r"allowedSignersFile needs to be", "gpg.ssh.allowedSignersFile is not set"),
    (r"^Unable to open allowed keys", "the file in gpg.ssh.allowedSignersFile cannot be read"),
    (r'^Good "git" signature with ', "the key is not among the allowed signers"),
    (r'^(\[GNUPG:\] GOODSIG|Good "git" signature for) ', "the key is below gpg.minTrustLevel"),
)


def _is_revoked(repository: Repository, verify: tuple[str, ...]) -> bool:
    """ssh-keygen does not say that a key is revoked. It is, if it passes without the list."""
    no_list = ("-c", "gpg.ssh.revocationFile=/dev/null")
    return repository.run(*no_list, *verify, check=False).status == 0


def _verified(repository: Repository, ref: str) -> Signature:
    verify = ("--no-replace-objects", "verify-tag", "--raw", ref)
    result = repository.run(*verify, check=False)
    key = _KEY.search(result.err)
    by = f" by key {key[1] or key[2]}" if key else ""
    for pattern, description in _FAULTS:
        if re.search(pattern, result.err, re.MULTILINE):
            claim = f" (claims to be{by})" if by and description == _FORGED else ""
            return Signature(False, description.format(by=by) + claim)
    if result.status == 0:
        return Signature(True, f"good, made{by or ' by a trusted key'}")
    for pattern, why in _UNTRUSTED:
        if re.search(pattern, result.err, re.MULTILINE):
            return Signature(False, f"not verified, signed{by} but {why}")
    if _is_revoked(repository, verify):
        return Signature(False, "BAD, signed but the key is revoked, by gpg.ssh.revocationFile")
    why = gitenv.reason(result.err) or "it gave no reason"
    return Signature(False, f"not verified, signed{by} but git cannot verify it ({why})")


def of_tag(repository: Repository, tag: str) -> Signature:
    def read(how: str) -> str:
        return repository.git("cat-file", how, ref)

    ref = f"refs/tags/{tag}"
    body = read("tag") if read("-t").strip() == "tag" else ""
    if not re.search(r"(?m)^-----BEGIN [A-Z ]*(SIGNATURE|MESSAGE)-----\r?$", body):
        return Signature(False, "none, the tag is not signed")
    if f"tag {tag}" not in body.partition("\n\n")[0].split("\n"):
        return Signature(False, "BAD, it was made for a tag of another name")
    return _verified(repository, ref)
