"""Runs Kingfisher's rule set, with a few rules of our own. Only its scanner is used, which makes no request."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from agentlake_engine.errors import StoreError
from agentlake_ingest.redact import cues
from agentlake_ingest.redact.layers import COLOUR
from agentlake_ingest.redact.names import SIGNS, Span

if TYPE_CHECKING:
    from kingfisher_sdk import Finding, Scanner

#: The rule set wants a key whole and of today's length, and some only beside their account or host. A conversation
#: often has less, and a prefix tells enough. The secret is the whole, or else the group.
_SHAPES = {
    "anthropic-api-key": r"sk-ant-[a-z]{2,8}\d\d-[\w-]{20,}",
    "openai-api-key": r"sk-(?:(?:proj|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{32,})",
    "aws-access-token": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "aws-secret-access-key": r"(?:AKIA|ASIA)[A-Z0-9]{16}[\s;:'\"]{1,8}([A-Za-z0-9+/]{40})(?:[^\w+/]|$)",
    "artifactory-api-key": r"AKCp[A-Za-z0-9]{68,70}\b",
    "azure-ad-client-secret": r"[\w~.]{3}\dQ~[\w~.-]{31,34}",
    "langfuse-secret-key": r"sk-lf-[0-9a-f-]{36}",
    "mongodb-atlas-service-account-secret": r"mdb_sa_sk_[\w-]{40}",
    "planetscale-api-token": r"pscale_tkn_[\w=-]{32,}",
    "salesforce-access-token": r"00[A-Za-z0-9]{13}![\w.-]{80,}",
    "supabase-project-api-key": r"sb_secret_[\w-]{20,}",
    "github-pat": r"ghp_[A-Za-z0-9]{20,}",
    "github-token": r"gh[ousr]_[A-Za-z0-9]{20,}",
    "github-fine-grained-pat": r"github_pat_\w{30,}",
    "flyio-access-token": r"fm[12][ar]?_[\w+/=-]{100,}",
    "gitlab-pat": r"glpat-[\w-]{20,}",
    "gcp-api-key": r"AIza[\w-]{30,}",
    "google-oauth-token": r"(?:ya29\.|GOCSPX-)[\w-]{24,}",
    "slack-token": r"xox[abeprs]-\d[A-Za-z0-9-]{18,}",
    "stripe-access-token": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    "stripe-webhook-secret": r"whsec_[A-Za-z0-9+/]{24,}",
    "huggingface-access-token": r"hf_[A-Za-z0-9]{30,}",
    "npm-access-token": r"npm_[A-Za-z0-9]{30,}",
    "jwt": r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
}
_OURS, _SIGN = "agentlake.", "agentlake.sign-"
#: The rule set also reports these, which name an account and do not open it.
_PUBLIC = re.compile(r"-id$|pub(lic)?-key")
#: It reports these only as helpers of another finding.
_SECRET_HELPER = re.compile(r"secret-access-key|api-secret|passphrase|security-token")
_EXAMPLE = re.compile(r"example|x{6}|your|0{8}", re.I)
#: A commit id, checksum or UUID is a secret only after a word that says so.
_DIGITS, _SAYS_SO = re.compile(r"[0-9a-fA-F-]+"), re.compile(r"key|token|secret|pass|auth|api|bearer", re.I)
#: Many rules want a space, a quote or a semicolon after a key. A NUL would have the text taken for UTF-16.
_ENDINGS = bytes.maketrans(b",)]}<&?*\0", b";" * 9)
#: The escapes of printed JSON that is not whole, which would join a key to what is beside it.
_BLANKS = re.compile(rb'\\(?:\\{0,15}(?:[nrt]|u00[01][0-9a-fA-F](?:\[[0-9;]{0,40}m)?)|\\{1,15}(?="))')
#: Between the texts of one scan. After a name it reads as an assignment, so that the name is noticed.
_JOINT = b" \n=\n"
#: How much of the text around a sign tells whether there is a secret.
_BEFORE_SIGN, _AFTER_SIGN = 160, 320


def in_text(text: str) -> Iterator[Span]:
    """In the order in which they should name what several have found."""
    findings = [
        each
        for each in _scanner().scan(_prepared(text.encode("ascii", "replace")))
        if not each.rule_id.startswith(_SIGN)
    ]
    for finding in sorted(findings, key=_standing):
        kind = re.sub(r"^(\w+\.secrets/|\w+\.)|\.\d+$", "", finding.rule_id)
        start, end = _span(finding)
        end = min(end, len(text))
        if _PUBLIC.search(kind) or not (finding.visible or _SECRET_HELPER.search(kind)):
            continue
        if finding.rule_id.startswith(_OURS) and _EXAMPLE.search(finding.secret):
            continue
        if "generic" in kind and finding.secret.lower() in ("pass", "password", "secret"):
            continue
        if not _DIGITS.fullmatch(finding.secret) or _SAYS_SO.search(text, max(start - 60, 0), start):
            yield start, end, kind


def suspects(texts: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Those in which a rule finds something, with None, and those with a sign of the name rules, with its stretch.

    One scan of many texts is much quicker than many scans.
    """
    plain = [COLOUR.sub("", text) if "\x1b" in text else text for text in texts]
    starts = list(accumulate((length + len(_JOINT) for length in map(len, plain)), initial=0))
    stretches: dict[int, list[slice]] = defaultdict(list)
    findings = _scanner().scan(_prepared(_JOINT.join([text.encode("ascii", "replace") for text in plain])))
    for (start, end), rule in sorted((_span(finding), finding.rule_id) for finding in findings):
        for at in range(bisect_right(starts, start) - 1, min(bisect_right(starts, end - 1), len(texts))):
            if not rule.startswith(_SIGN):
                yield texts[at], None
                continue
            first, own = max(start - starts[at] - _BEFORE_SIGN, 0), stretches[at]
            own.append(
                slice(own.pop().start if own and first <= own[-1].stop else first, end - starts[at] + _AFTER_SIGN)
            )
    yield from ((texts[at], plain[at][stretch]) for at, own in stretches.items() for stretch in own)


def version() -> str:
    from importlib.metadata import version

    return version("kingfisher-secret-scanner")


def _prepared(data: bytes) -> bytes:
    """Every place stays as it is."""
    data = _BLANKS.sub(lambda escape: b" " * len(escape[0]), data + _JOINT)
    return data.translate(_ENDINGS).replace(b". ", b"; ").replace(b".\n", b";\n")


def _span(finding: "Finding") -> tuple[int, int]:
    location = finding.location
    return location["start_offset"], location["end_offset"]


def _standing(finding: "Finding") -> tuple[bool, bool, bool, str]:
    """Of two rules that find one secret, the more exact one names it, and then the one with the plainer name."""
    name = finding.rule_id
    return "generic" in name or "curl" in name, name.startswith("veles"), name.startswith(_OURS), name


@cache
def _scanner() -> "Scanner":
    """Compiling takes seconds. Kingfisher keeps the result in the user's cache folder."""
    patterns = {f"{_OURS}{kind}": rf"\b(?:{shape})" for kind, shape in _SHAPES.items()}
    patterns |= {f"{_SIGN}{number}": f"(?i)({sign})" for number, sign in enumerate((*SIGNS, *cues.SIGNS))}
    rules = [
        {"id": name, "name": name, "pattern": pattern, "min_entropy": 0.0 if name.startswith(_SIGN) else 3.0}
        for name, pattern in patterns.items()
    ]
    try:
        from kingfisher_sdk import Rules, Scanner

        with TemporaryDirectory() as folder:
            (path := Path(folder, "rules.yml")).write_text(json.dumps({"rules": rules}), "ascii")
            return Scanner(Rules([path]))
    except Exception as error:
        # Any other error would be put down to the transcript that is being read.
        raise StoreError(f"cannot load the rules for secrets: {error}", hint="Install agentlake again.") from error
