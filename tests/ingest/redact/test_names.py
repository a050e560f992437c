import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentlake_ingest.mirror.withholding import mask_embedded
from agentlake_ingest.redact.layers import Finder
from tests.support.databases import SECRET

#: Each has a credential at every §.
TEXTS = [
    '{"a": 1, "hmacSecret" : "§", "b": "c"}',
    r'{"snapshot":"{\"triggers\":[{\"hmacSecret\":\"§\",\"b\":\"c\"}]}"}',
    r'{"snapshot":"{\"triggers\":[{\"hmacSecret\":\"§\",\"b\":\"cut off',
    '{"headers":{"X-Api-Key":"§","Authorization":"§"}}',
    '{"api_keys":["§","§"],"secrets":{"github":"§","set":true},"token":null,"next":"page"}',
    '[{"name":"API_KEY","value":"§"},{"name":"PORT","value":"80"}]',
    r'{"url":"https:\/\/me:§@example.com\/?a=1\u0026token\u003d§"}',
    '["server","--api-key","§","--port","80"]',
    "run(['server', '--api-key', '§', '--port', '80'])",
    'export GITHUB_TOKEN=§\nexport A_SECRET="§" COPY_TOKEN=$GITHUB_TOKEN; login --password §',
    "curl -H 'Authorization: Bearer §' https://me:§@example.com/?access_token=§&inputTokens=5",
    "tool --token \"§\" --password '§' --secret=§ -token § --api-key \\\n  § --verbose",
    'curl -H "X-API-Key: §" -H "Cookie: §" -H "authorization:Basic §" -u me:§ example.com',
    r'curl -d "{\"password\": \"§\"}" example.com',
    "Authorization: token §\nAccept: */*",
    "use bearer § or BEARER §",
    "api_key: §\nregion: eu\ndb:\n  password: '§'\n  port: 5432",
    "env:\n  - name: API_KEY\n    value: §\nprivate_key: |\n  §\nafter: 1",
    'API_KEY = "§"\nAPI_KEY_OLD\t=\t§\ntoken := "§"\napi_key: str = "§"\nAPI_KEYS = ["§", "§"]',
    "{'api_key': '§', 'user': 'me', :secret => '§', apiKey: `§`}",
    'os.environ["API_KEY"] = "§"; headers.set("X-Api-Key", "§"); $env:TOKEN = "§"',
    'SECRET = """§"""\n<password>§</password>',
    "ENV API_KEY §\nRUN aws configure set aws_secret_access_key § && npm config set //host/:_authToken §",
    "machine example.com login me password §",
    "docker login -u me -p § && mysql -u me -p§ && sshpass -p '§' ssh host",
    "echo § | gh auth login --with-token",
    "git clone https://§§@example.com/repo",
    "İ 検索 😀 token=§",
]


def filled(text, value):
    return text.replace("§", value)


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_credentials_inside_text_are_masked_also_in_strings_of_json(text, depth):
    secret, masked = filled(text, SECRET), filled(text.replace("§§", "§"), "[withheld]")
    for _ in range(depth):
        secret, masked = (json.dumps({"script": each, "after": "it's"}) for each in (secret, masked))
    assert mask_embedded(secret) == masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (r'{"secret":"a\"b\\c\n","x":"y"}', '{"secret":"§","x":"y"}'),
        (r'"{\"secret\":\"a\\\"b\\n\",\"x\":1}"', r'"{\"secret\":\"§\",\"x\":1}"'),
        (r'{"password":1234,"inner":"{\"pwd\":5}"}', r'{"password":"§","inner":"{\"pwd\":\"§\"}"}'),
        ("PASSWORD='a b&c' USER='me'", "PASSWORD='§' USER='me'"),
        (r'PASSWORD="a\"b" TOKEN=$2b$10$abc', 'PASSWORD="§" TOKEN=§'),
        ("password: two words\nuser: me", "password: §\nuser: me"),
        ('TOKEN="$(login --password abc)"', 'TOKEN="$(login --password §"'),
        ("postgres://me:p@ss@host/db", "postgres://me:§@host/db"),
        ("-----BEGIN {0}-----\nab\ncd==\n-----END {0}-----", "-----BEGIN {0}-----\n§\n-----END {0}-----"),
    ],
)
def test_a_value_is_masked_whole(text, masked):
    text, masked = (each.replace("{0}", "PRIVATE KEY") for each in (text, masked))
    assert mask_embedded(text) == filled(masked, "[withheld]")


@pytest.mark.parametrize(
    "text",
    [
        'tool --token "$TOKEN" --password ${PASSWORD} --token --verbose --with-token < file',
        "curl -H 'Authorization: Bearer $TOKEN' https://example.com:8080/a@b",
        "It uses bearer authentication, and the token is in the vault. Set the password first.",
        "token = get_token()\nif password == other: pass\napi_key = os.environ['KEY']\nsecret: null",
        "token: ${{ secrets.GITHUB }}\nmax_token: 5\nkey: value\nTOKEN=\nnext=1\nTOKEN= run",
        '{"inputTokens":5,"token":7,"fields":["password","email"],"key":"token"}',
        "docker run -u 1000:1000 -p 80:80 image; mkdir -p out",
    ],
)
def test_other_text_stays(text):
    assert Finder().find(text) == []


def test_each_credential_has_its_place_and_kind():
    text = "API_KEY=a --password bb https://me:ccc@host\nCookie: d=e; f=g"
    found = [(text[each.start : each.end], each.kind) for each in Finder().find(text)]
    assert found == [("a", "key"), ("bb", "password"), ("ccc", "password"), ("d=e; f=g", "cookie")]


pieces = st.sampled_from([*"\"'\\=: \n[,é😀@", "token", "--password ", "Bearer ", "://a:", "abcdefgh", "name", "value"])
texts = st.lists(pieces, max_size=12).map("".join)
documents = st.recursive(
    texts | st.integers(0, 9), lambda inner: st.lists(inner) | st.dictionaries(texts, inner) | inner.map(json.dumps)
)


@given(documents)
def test_json_keeps_its_shape(document):
    def shape(value):
        if isinstance(value, dict):
            return {key: shape(each) for key, each in value.items()}
        return list(map(shape, value)) if isinstance(value, list) else None

    assert shape(json.loads(mask_embedded(json.dumps([document])))) == shape([document])
