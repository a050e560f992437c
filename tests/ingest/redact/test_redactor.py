import base64
import json
import pickle
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentlake_engine.errors import UsageError
from agentlake_engine.store.folder import Store
from agentlake_ingest.commit.files import make_key
from agentlake_ingest.redact import Redactor
from agentlake_ingest.redact.placeholders import PLACEHOLDER
from agentlake_ingest.redact.policy import Policy
from tests.ingest.redact.test_names import TEXTS
from tests.support.leaks import leak, leaks

LEAKS = leaks()
REDACTOR = Redactor(Policy(b"one key"))
TOKEN, PASSWORD, KEY = leak("github-pat").secret, leak("password").secret, leak("private-key")
UUID, COMMIT = "0fae0449-3c1d-4a7b-9e52-6d8f1b2c7a90", "2593bd5e1f0a4c6d8b7a9e3f5c1d2b4a6e8f0c7d"
SURROUNDINGS = {
    "alone": str,
    "in a sentence": "é 検索 Use {}\nand then go on.".format,
    "coloured": "\x1b[1;31m{}\x1b[0m".format,
    "among NULs": lambda text: "\0".join("abcdefgh" * 30) + f"\0 {text}",
    "in JSON": lambda text: json.dumps({"out": f"first\n{text}\nlast"}),
    "in JSON twice": lambda text: json.dumps([json.dumps({"out": f"first\n{text}"}).replace("/", "\\/")]),
    "in broken JSON": lambda text: json.dumps({"out": f"first\n{text}\nlast"})[:-3],
    "all escaped": lambda text: '["' + "".join(f"\\u{ord(each):04x}" for each in text) + '"]',
}


def kinds(text):
    return [kind for kind, _ in PLACEHOLDER.findall(text)]


def shown(text):
    return PLACEHOLDER.sub("§", text)


@pytest.mark.parametrize("surrounding", SURROUNDINGS)
def test_every_kind_is_found(surrounding):
    assert len({each.kind for each in LEAKS}) >= 40
    for each in LEAKS:
        redacted = REDACTOR.text(SURROUNDINGS[surrounding](each.text))
        assert each.core not in (json.loads(redacted)[0] if surrounding == "all escaped" else redacted), each.kind
        assert len(kinds(redacted)) == 1, redacted
        assert REDACTOR.text(redacted) is redacted


def test_a_placeholder_names_the_kind_and_only_the_secret_goes():
    for each in LEAKS[1:]:
        redacted = REDACTOR.text(each.text)
        assert shown(redacted) == each.text.replace(each.secret, "§")
        assert kinds(redacted) == ["generic-credential-uri" if "postgres" in each.text else each.kind]


@pytest.mark.parametrize("around", ["({})", "[{}]", "<b>{}</b>", "{}, and", "It is {}.", "?k={}&x=1", "`{}`", "**{}**"])
def test_a_key_is_found_before_any_punctuation(around):
    for each in LEAKS:
        if each.text == each.secret:
            assert shown(REDACTOR.text(around.format(each.text))).rstrip(".") == around.format("§").rstrip(".")


@pytest.mark.parametrize("text", TEXTS)
def test_the_name_rules_of_databases_hold_in_conversations(text):
    for place in re.finditer("§+", text):
        one = text[: place.start()] + PASSWORD * len(place[0]) + text[place.end() :]
        assert PASSWORD not in REDACTOR.text(one.replace("§", "x"))


@pytest.mark.parametrize(
    "text",
    [
        "The password is §",
        "my API key is §.",
        "**Password:** §",
        "**API key**: `§`",
        "password for admin: §",
        "| password | § |",
        "DB_PASSWORD     §",
        "REDIS_PASS=§",
        "MAPS_KEY=§",
        '{"env": {"MAPS_KEY": "§"}}',
        '{"auths": {"registry": {"auth": "§"}}}',
        "https://example.com/a?v=2&sig=§&b=1",
        "CREATE USER app WITH PASSWORD '§'",
        "CREATE USER app IDENTIFIED BY '§'",
        "redis-cli -h cache -a §",
        "apiKey: process.env.KEY || '§'",
        "  Token: other, password: §",
        'print("token: " + name)\nAPI_KEY=§\n"',
    ],
)
def test_a_random_value_needs_only_a_hint(text):
    assert shown(REDACTOR.text(text.replace("§", leak("authorization").secret))) == text


@pytest.mark.parametrize("words", ["hunter2", "Tr0ub4dor&3", "correct-horse-staple", "supersecretpassword", "pä(ß)9x"])
def test_a_password_may_be_made_of_words(words):
    for text in ("DB_PASSWORD=§", '{"password": "§"}', "postgres://app:§@db/shop"):
        assert shown(REDACTOR.text(text.replace("§", words))) == text


def test_equal_secrets_get_equal_placeholders_under_one_key():
    password = 'p"ä/ss' + PASSWORD
    texts = [f"PASSWORD='{password}'", json.dumps({"password": password}), json.dumps(json.dumps({"pwd": password}))]
    assert len({PLACEHOLDER.search(REDACTOR.text(text))[0] for text in texts}) == 1
    others = [REDACTOR.text(TOKEN), REDACTOR.text(leak("github-pat", 2).secret), Redactor(Policy(b"2")).text(TOKEN)]
    assert len(set(others)) == 3
    assert pickle.loads(pickle.dumps(REDACTOR)).text(TOKEN) == others[0]


def test_a_private_key_leaves_its_lines_behind_however_it_is_shown():
    lines = KEY.text.splitlines()
    patch, numbered = [f"+{line}" for line in lines], [f"{at:6}→{line}" for at, line in enumerate(lines)]
    forms = REDACTOR.values([KEY.text, "\n".join(patch), "\n".join(numbered), "\n".join(lines[:-1]), patch])
    texts = [*forms[:-1], "\n".join(forms[-1])]
    assert not any(line[-12:] in text for text in texts for line in lines[1:-1])
    assert len({PLACEHOLDER.search(text)[0] for text in texts}) == 1
    assert texts[1].count("\n+") == texts[4].count("\n+") == texts[0].count("\n") == len(lines) - 1


def test_decoded_json_is_redacted_by_its_names_too_and_is_not_changed_in_place():
    value = {"env": {"DB_PASSWORD": PASSWORD, TOKEN: 1}, "pin": {"password": 48151623}, "n": [2**70, 0.1, None]}
    before = json.dumps(value)
    assert json.loads(shown(json.dumps(REDACTOR.value(value)))) == {
        "env": {"DB_PASSWORD": "§", "§": 1},
        "pin": {"password": "§"},
        "n": [2**70, 0.1, None],
    }
    assert json.dumps(value) == before
    for listed in (["run", "--api-key", PASSWORD], [{"name": "API_KEY", "value": PASSWORD}]):
        assert PASSWORD not in json.dumps(REDACTOR.value(listed))


def test_a_secret_is_followed_through_its_record():
    record = {"command": f"login --password {PASSWORD}", "error": f"{PASSWORD} was refused"}
    assert shown(REDACTOR.value(record)["error"]) == "§ was refused"


def test_what_highlighting_or_base64_hides_is_found():
    assert shown(REDACTOR.text(f"\x1b[31m\x1b[KDB_PASSWORD\x1b[m={PASSWORD}")) == "\x1b[31m\x1b[KDB_PASSWORD\x1b[m=§"
    assert shown(REDACTOR.text(f"a \x1b[31m{TOKEN[:9]}\x1b[m{TOKEN[9:]}\x1b[K b")) == "a \x1b[31m§\x1b[K b"
    assert shown(REDACTOR.text(f"auth {base64.b64encode(f'me:{TOKEN}'.encode()).decode()}")) == "auth §"


@pytest.mark.parametrize(
    "text",
    [
        f"commit {COMMIT}\nsession {UUID}\nsha256:{COMMIT}{COMMIT[:24]}  file.tar\nheroku app: {UUID}",
        f'{{"integrity": "sha512-{base64.b64encode(bytes(range(64))).decode()}", "cache_key": "{COMMIT}"}}',
        "Auth{Token: req.Auth.Token, Password: password}\ntoken = tokens[index]\napiKey: config.oauth2.apiKey,",
        "connect(password=db_password, token=self.token)\npassword: string;\nsecret = load_secret(path)",
        "export OPENAI_API_KEY=your-key-here\nTOKEN=<token>\nPASSWORD=********\nAPI_KEY=${API_KEY:-}",
        't.Fatalf("write token: %v", err)\nprint(f"token: {token}")\nAuthorization: `Bearer ${accessToken}`',
        '{"password": {"type": "string", "description": "What opens the account"}, "input_tokens": 123456789}',
        '"jsonwebtoken": "^9.0.2", "js-cookie": "3.0.5"\nprivate_key: /etc/ssl/private/server.key',
        f"CACHE_KEY={COMMIT}\nkey: {UUID}\nPUBLIC_KEY={PASSWORD * 2}\n--- PASS: TestS3Bucket2 (0.01s)",
        f'{{"credentials": {{"id": "{UUID}", "type": "service"}}, "CACHE_KEY": "{COMMIT}", "auth": "oauth2"}}',
        "Invalid token: expected a closing bracket\nSet the password first. It uses bearer authentication.",
    ],
)
def test_ids_checksums_code_and_examples_stay(text):
    assert REDACTOR.text(text) == text


pieces = st.sampled_from(
    [*"\"'\\=: \n[,é😀@", "token", "--password ", "Bearer ", "://a:", "\x1b[0m", "value", TOKEN, PASSWORD, KEY.text]
)
texts = st.lists(pieces, max_size=8).map("".join)
documents = st.recursive(
    texts | st.integers(0, 10**9),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=3) | inner.map(json.dumps),
    max_leaves=8,
)


@given(st.lists(documents, max_size=3))
def test_redacting_is_idempotent_keeps_json_valid_and_does_not_depend_on_neighbours(values):
    redacted = REDACTOR.values(values)
    assert redacted == [REDACTOR.value(each) for each in values] == REDACTOR.values(redacted)
    assert TOKEN not in json.dumps(redacted)
    assert len(json.loads(REDACTOR.text(json.dumps(values)))) == len(values)


def own(folder, rules="", values=""):
    (folder / "redact.toml").write_text(rules, "utf-8-sig")
    (folder / "redact.txt").write_text(values, "utf-8-sig")
    return Redactor.for_store(Store(folder))


def test_the_user_adds_patterns_values_and_exceptions(tmp_path):
    rules = f"allow = ['{TOKEN[:8]}.*']\nallow_kinds = ['jwt']\n[patterns]\nbadge = '\\bbadge (?P<secret>\\d+)'"
    redactor = own(tmp_path, rules, "open sesame\r\n\r\n")
    stays = f"TOKEN={TOKEN} {leak('jwt').text}"
    text = f"{stays} badge 42\nbadge 43, open sesame"
    for wrap in (str, lambda each: json.dumps({"a": each}), lambda each: json.dumps(each)[1:]):
        assert shown(redactor.text(wrap(text))) == wrap(f"{stays} badge %\nbadge %, %").replace("%", "§")
    assert kinds(redactor.text(text)) == ["badge", "badge", "listed"]
    assert redactor.value(allowed := {"token": TOKEN, "bearer": leak("jwt").text}) is allowed


def test_a_pattern_may_span_lines(tmp_path):
    assert shown(own(tmp_path, "[patterns]\ngap = '\\s+'").text("a \nb\nc")) == "a§\nb\nc"


def test_a_wide_pattern_spares_what_rows_are_counted_by(tmp_path):
    record = {"uuid": UUID, "type": "assistant", "timestamp": "2026-01-01T00:00:00Z", "text": "it is 2026"}
    record["usage"] = {"ephemeral_5m_input_tokens": 12345}
    redactor = own(tmp_path, "[patterns]\nwide = '\\d{4}|assistant|usage|input'")
    assert json.loads(shown(json.dumps(redactor.value(record)))) == {**record, "text": "it is §"}


@pytest.mark.parametrize(
    ("rules", "values", "cause"),
    [
        ("[patterns]\na = '('", "", "the pattern of a is not a regular expression"),
        ("[patterns]\na = 'x*'", "", "matches an empty text"),
        ("[patterns]\n'A b' = 'x'", "", "only small letters"),
        ("alow = []", "", "unknown field `alow`"),
        ("allow = [", "", "redact.toml"),
        ("", "long enough\nab", "line 2 has fewer than 4 characters"),
    ],
)
def test_a_slip_in_the_users_files_is_named(tmp_path, rules, values, cause):
    with pytest.raises(UsageError, match=cause):
        own(tmp_path, rules, values)


def test_reading_a_policy_writes_nothing_and_its_version_follows_the_key_and_the_files(tmp_path):
    versions = [Redactor.for_store(Store(tmp_path)).policy.version()]
    assert not list(tmp_path.iterdir())
    make_key(Store(tmp_path))
    versions += [own(tmp_path, *files).policy.version() for files in ((), ("allow = ['a']",), ("", "sesame"))]
    make_key(Store(tmp_path))
    assert len(set(versions)) == 4
    assert own(tmp_path, "# A comment changes nothing.").policy.version() == versions[1]
