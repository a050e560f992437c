"""Made-up secrets, built when a test runs, so that the repository holds nothing that looks like one."""

import base64
import json
import random
import re
import string
from typing import NamedTuple

import tantivy

from tests.support.syncing import decoded_files, files_of
from tests.support.transcripts import claude_assistant, claude_user, tool_result, tool_use

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "b": string.ascii_letters + string.digits + "+/",
    "u": string.ascii_letters + string.digits + "_-",
    "h": "0123456789abcdef",
    "d": "123456789",
    "l": string.ascii_lowercase + string.digits,
    "c": string.ascii_uppercase + "234567",
    "w": string.ascii_letters,
}
#: Keys that their shape gives away. ``<a36>`` is 36 characters of alphabet ``a``.
SHAPES = {
    "1password-service-account-token": "ops_eyJ<a260>",
    "anthropic-admin-api-key": "sk-ant-admin01-<u93>AA",
    "anthropic-api-key": "sk-ant-api03-<u93>AA",
    "artifactory-api-key": "AKCp<a69>",
    "aws-access-token": "AKIA<c16>",
    "clojars-api-token": "CLOJARS_<l60>",
    "databricks-api-token": "dapi<h32>",
    "digitaloceanapikey": "dop_v1_<h64>",
    "dockerhub-personal-access-token": "dckr_pat_<a27>",
    "doppler-api-token": "dp.pt.<l43>",
    "dynatrace-api-token": "dt0c01.<c24>.<c64>",
    "gcp-api-key": "AIza<a35>",
    "github-fine-grained-pat": "github_pat_<a22>_<a59>",
    "github-oauth": "gho_<a36>",
    "github-pat": "ghp_<a36>",
    "gitlab-pat": "glpat-<a20>",
    "google-oauth-token": "ya29.<a120>",
    "grafana-service-account-token": "glsa_<a32>_<h8>",
    "groq-api-key": "gsk_<a52>",
    "huggingface-access-token": "hf_<w34>",
    "linear-api-key": "lin_api_<a40>",
    "notion-api-token": "ntn_<d11><a35>",
    "npm-access-token": "npm_<a36>",
    "openai-api-key": "sk-proj-<a74>T3BlbkFJ<a74>",
    "openrouter": "sk-or-v1-<h64>",
    "perplexity-api-key": "pplx-<a48>",
    "planetscale-password": "pscale_pw_<a43>",
    "postmanapikey": "PMAK-<h24>-<h34>",
    "pulumi-api-token": "pul-<h40>",
    "pypi-upload-token": "pypi-AgEIcHlwaS5vcmc<a90>",
    "replicate-api-token": "r8_<a37>",
    "rubygems-api-token": "rubygems_<h48>",
    "sendgrid": "SG.<a22>.<a43>",
    "sentry-user-token": "sntryu_<h64>",
    "shopify-access-token": "shpat_<h32>",
    "slack-bot-token": "xoxb-<d12>-<d13>-<a24>",
    "slack-webhook-url": "https://hooks.slack.com/services/T<c8>/B<c10>/<a24>",
    "stripe-access-token": "sk_live_<a24>",
    "stripe-webhook-secret": "whsec_<a32>",
    "vault-service-token": "hvs.<a96>",
    "grokxaiapikey": "xai-<a80>",
}
#: Secrets that only their surroundings give away: the kind, the text with § for the secret, and the secret's shape.
PLACES = [
    ("password", "DB_PASSWORD=§", "<a14>"),
    ("password", "mysql -u root -p§ shop", "<a12>"),
    ("password", "postgres://app:§@db.internal:5432/shop", "<a16>"),
    ("password", 'connect(user="app", password="§")', "<l8>!<d2>"),
    ("password", "db:\n  password: §\n  port: 5432", "<a12>"),
    ("authorization", "Authorization: Bearer §", "<a40>"),
    ("key", "X-Api-Key: §", "<h32>"),
    ("key", "export INTERNAL_API_KEY='§'", "<h8>-<h4>-<h4>-<h4>-<h12>"),
    ("aws-secret-access-key", "aws_secret_access_key = §", "<a20>/<a19>"),
    ("token", "deploy --token § --verbose", "<h40>"),
    ("token", "https://api.internal/v1/items?access_token=§&page=2", "<a28>"),
    ("secret", '{"client_secret": "§", "scope": "all"}', "<a24>"),
    ("cookie", "Cookie: §", "sid=<a32>"),
]


class Leak(NamedTuple):
    kind: str
    #: As an agent would print it, and the secret in that.
    text: str
    secret: str

    @property
    def core(self):
        """Its longest random run, which nothing stored may hold, in any case."""
        return max(reversed(re.findall(r"[A-Za-z0-9]+", self.secret)), key=len)[-24:]


def filled(shape, chance):
    return re.sub(r"<(\w)(\d+)>", lambda run: "".join(chance.choices(ALPHABETS[run[1]], k=int(run[2]))), shape)


def private_key(chance):
    body = "\n".join(filled("<b20><a44>", chance) for _ in range(8)) + filled("\n<a10>==", chance)
    begin, end = (f"-----{edge} RSA PRIVATE {'KEY'}-----" for edge in ("BEGIN", "END"))
    return Leak("private-key", f"{begin}\n{body}\n{end}", body)


def leaks(seed=1):
    chance = random.Random(seed)
    claims = ({"alg": "HS256", "typ": "JWT"}, {"sub": filled("<d12>", chance), "exp": 1900000000})
    head = ".".join(base64.urlsafe_b64encode(json.dumps(each).encode()).decode().rstrip("=") for each in claims)
    found = [private_key(chance)]
    for kind, shape in {**SHAPES, "jwt": f"{head}.<a43>"}.items():
        found.append(Leak(kind, secret := filled(shape, chance), secret))
    for kind, place, shape in PLACES:
        found.append(Leak(kind, place.replace("§", secret := filled(shape, chance)), secret))
    return found


def leak(kind, seed=1):
    return next(each for each in leaks(seed) if each.kind == kind)


def leaky_exchange(name, text, at=0):
    """The text in a prompt, a command, an error, escaped JSON in a result, and an answer."""
    escaped = json.dumps({"body": json.dumps({"log": f"read\n{text}\ndone"})})
    return [
        claude_user(f"{name}-1", f"use this:\n{text}", at),
        claude_assistant(f"{name}-2", [tool_use(f"{name}-a", command=f"deploy <<EOF\n{text}\nEOF")], at + 1),
        claude_user(f"{name}-3", [tool_result(f"{name}-a", f"Exit code 1\nerror: refused {text}", True)], at + 2),
        claude_assistant(f"{name}-4", [tool_use(f"{name}-b", "Read", file_path="/app/log.json")], at + 3),
        claude_user(f"{name}-5", [tool_result(f"{name}-b", escaped)], at + 4),
        claude_assistant(f"{name}-6", f"I saw {text}", at + 5),
    ]


def exposed(folder, wanted):
    """The kinds of those leaks that are in a byte, a decoded file or a term dictionary below the folder."""
    texts = [data.decode("latin-1") for data in decoded_files(folder).values()]
    texts += (data.decode("latin-1") for data in files_of(folder).values())
    for index in folder.rglob("index/*"):
        searcher, fields = tantivy.Index.open(str(index)).searcher(), json.loads((index / "meta.json").read_text())
        for field in fields["schema"]:
            if field["type"] == "text" and field["options"].get("indexing"):
                texts += (term for term, _ in searcher.terms_with_prefix(field["name"], ""))
    everything = "\n".join(texts).lower()
    return {each.kind for each in wanted if each.core.lower() in everything}
