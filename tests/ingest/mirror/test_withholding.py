import random
import sqlite3

import pytest

from tests.support.databases import SECRET, fetch, run_script, swarm_database
from tests.support.mirrors import Mirror

SECRET_COLUMNS = """password Password user_password passwordHash hashed_password PASSWD api_key apiKey APIKey apikey
    x-api-key OPENAI_API_KEY secret client_secret clientsecret secretKey aws_secret_access_key private_key_pem token
    accessToken refresh_token_encrypted session_token githubToken tokenHash credentials credentials_json codeVerifier
    authorization cookie connection_string password2 password_old oldPassword api_key_v2 secret_backup
    token_bak_2024 password_hash_old passwordConfirmation"""
PLAIN_COLUMNS = """inputTokens output_tokens tokens token_class tokenType token_count tokenUrl keySuffix key
    credentialKeySuffix credential_id idempotencyKey public_key primary_key contentHash secret_name isSecret
    needsCredentials password_changed_at api_key_id cost_per_token time_to_first_token nextPageToken author secretary
    has_password passed bypass next_page_token_old"""
USERS = f"CREATE TABLE users (id INTEGER PRIMARY KEY, name, password); INSERT INTO users VALUES (1, 'ann', '{SECRET}');"


def test_columns_are_known_by_name(mirror):
    secret, plain = SECRET_COLUMNS.split(), PLAIN_COLUMNS.split()
    mirror.sync("".join(f'CREATE TABLE t{at} (id, "{name}" TEXT);' for at, name in enumerate(secret + plain)))
    assert [each.column for each in mirror.source.withheld] == secret
    assert [name for table in mirror.tables for name in mirror.names(table)[1:]] == plain


def test_tables_are_known_by_name(mirror):
    secret = ["credential", "UserCredentials", "secrets", "api_keys", "oauth_tokens", "refreshTokens", "user_tokens"]
    secret += ["secrets_backup", "credentials_v2", "api_keys_old", "_secrets_20240131", "password_history"]
    plain = ["accounts", "token_usage", "api_key_status", "script_credential_bindings", "tokens"]
    mirror.sync(
        "".join(f"CREATE TABLE {name} (a);" for name in secret + plain) + "CREATE TABLE account (access_token, b)"
    )
    assert (list(mirror.withheld), list(mirror.tables)) == ([*secret, "account"], plain)


def test_a_number_is_no_credential_and_a_ledgers_account_is_no_login(mirror):
    mirror.sync("CREATE TABLE account (token INTEGER, secret BOOLEAN, password INTEGER)")
    assert list(mirror.withheld) == ["account.password"]


def test_agent_swarms_secrets_stay_behind_and_the_rest_arrives(mirror):
    swarm_database(mirror.path)
    assert not mirror.sync().holds(SECRET)
    assert [(each.table, each.column, each.partly) for each in mirror.source.withheld] == [
        ("workflows", "triggers", True),
        ("swarm_config", "value", True),
        ("oauth_authorizations", None, False),
        ("pages", "passwordHash", False),
    ]
    assert [row[3] for row in mirror.rows("swarm_config")] == ["1000", None]
    assert mirror.rows("workflows")[1][3] == '[{"type":"webhook","hmacSecret":"[withheld]"}]'
    for table in mirror.tables.keys() - {"workflows", "swarm_config", "pages"}:
        assert mirror.rows(table) == fetch(mirror.path, f"SELECT * FROM {table}")


@pytest.mark.parametrize("name", ["oauth_apps", "oauth_pending", "oauth_pending_backup"])
def test_a_platforms_secret_table_is_withheld_even_if_its_name_ends_like_a_copys(mirror, name):
    swarm_database(mirror.path)
    run_script(mirror.path, f"CREATE TABLE {name} (state); INSERT INTO {name} VALUES ('{SECRET}')")
    assert not mirror.sync().holds(SECRET)


def test_opting_in_and_out_again(mirror):
    swarm_database(mirror.path)
    mirror.sync(secrets=("oauth_authorizations.accessToken", "SWARM_config"))
    assert mirror.rows("oauth_authorizations") == [(f"{SECRET}-access",)]
    assert mirror.holds(f"{SECRET}-slack")
    assert not mirror.holds(f"{SECRET}-page")
    assert mirror.sync(secrets=("*",)).withheld == {}
    assert not mirror.sync().holds(SECRET)


@pytest.mark.parametrize(
    "script",
    [
        "CREATE VIEW made AS SELECT upper(password) AS p FROM users",
        "CREATE VIEW made AS SELECT name FROM users WHERE password LIKE 'F%'",
        "CREATE VIEW made AS SELECT p FROM between_; CREATE VIEW between_ AS SELECT password AS p FROM users",
        'CREATE VIEW made AS SELECT g FROM users; ALTER TABLE users ADD g AS (lower("PASSWORD"))',
        "CREATE VIRTUAL TABLE made USING fts5(name, password, content='users', content_rowid=id)",
        """CREATE VIRTUAL TABLE made USING fts5(body);
        CREATE TRIGGER fill AFTER UPDATE ON users BEGIN INSERT INTO made VALUES (new.password); END;
        UPDATE users SET name = name""",
        f"""CREATE VIEW made AS SELECT term FROM terms; CREATE VIRTUAL TABLE terms USING fts5vocab(f, row);
        CREATE VIRTUAL TABLE f USING fts5(a, password); INSERT INTO f VALUES ('a', '{SECRET}')""",
        f"""CREATE VIEW made AS SELECT c1 FROM f_content;
        CREATE VIRTUAL TABLE f USING fts5(a, password); INSERT INTO f VALUES ('a', '{SECRET}')""",
        "CREATE TABLE b (password); CREATE VIEW made AS SELECT password AS p FROM users FULL JOIN b USING (password)",
        "CREATE TABLE b (PASSWORD); CREATE VIEW made AS SELECT password AS p FROM b NATURAL FULL JOIN main.'users'",
        "CREATE VIEW made AS SELECT name FROM users NATURAL JOIN (SELECT 'guess' AS password)",
        "CREATE VIEW made AS SELECT count(*) FROM users AS a NATURAL JOIN users AS b",
        """CREATE VIEW inner_ AS SELECT 1 FROM users JOIN (SELECT 'guess' AS password) USING ("password");
        CREATE VIEW made AS SELECT count(*) FROM inner_""",
        f"""CREATE TABLE secrets (v); INSERT INTO secrets VALUES ('{SECRET}'); CREATE TABLE b (v);
        CREATE VIEW made AS SELECT v FROM secrets FULL JOIN b USING (v)""",
        f"""CREATE TABLE settings (value, isSecret); INSERT INTO settings VALUES ('{SECRET}', 1);
        CREATE VIEW made AS SELECT value FROM settings NATURAL FULL JOIN json_each('[]')""",
        f"""CREATE VIEW made AS SELECT highlight(f, 1, '', '') FROM f('word');
        CREATE VIRTUAL TABLE f USING fts5(a, password); INSERT INTO f VALUES ('word', '{SECRET}')""",
        f"""CREATE VIEW made AS SELECT a FROM f WHERE a MATCH 'password:fake';
        CREATE VIRTUAL TABLE f USING fts4(a, password); INSERT INTO f VALUES ('word', '{SECRET}')""",
        """CREATE VIRTUAL TABLE made USING fts5(a, b, c);
        CREATE TRIGGER fill AFTER UPDATE ON users BEGIN INSERT INTO made SELECT * FROM users; END;
        UPDATE users SET name = name""",
        """CREATE VIRTUAL TABLE made USING fts5(a); CREATE VIEW door AS SELECT 1 AS x;
        CREATE TRIGGER pass INSTEAD OF INSERT ON door BEGIN INSERT INTO made VALUES (new.x); END;
        CREATE TRIGGER fill AFTER UPDATE ON users BEGIN INSERT INTO door VALUES (new.password); END;
        UPDATE users SET name = name""",
        """CREATE TABLE pins (password INTEGER, name);
        CREATE VIRTUAL TABLE made USING fts5(name, content=pins, content_rowid=password)""",
    ],
)
def test_what_is_made_from_a_credential_is_withheld(mirror, script):
    mirror.sync(f"{USERS} CREATE VIEW names AS SELECT name FROM users; {script}")
    assert "which is withheld" in mirror.withheld["made"]
    assert not mirror.holds(SECRET) and not mirror.holds(SECRET.lower()) and not mirror.holds("'fake'")
    assert mirror.rows("names") == [("ann",)]


@pytest.mark.parametrize("join", ["JOIN teams USING (id)", "NATURAL JOIN teams", "NATURAL FULL JOIN teams"])
def test_a_join_on_other_columns_is_stored(mirror, join):
    mirror.sync(
        f"""{USERS} CREATE TABLE teams (id, team); INSERT INTO teams VALUES (1, 'red');
        CREATE VIEW members AS SELECT users.name, team FROM users {join}"""
    )
    assert mirror.rows("members") == [("ann", "red")]


def random_query(draw, views, depth=2):
    def relation():
        if depth and draw.random() < 0.25:
            return f"({random_query(draw, views, depth - 1)})"
        return draw.choice(["users", "[users]", "main.old", "secrets", "plain", "plain", "words", *views])

    def column():
        return draw.choice(["id", "name", "name", "password", "made"])

    how = draw.choice(["", "LEFT", "RIGHT", "FULL", "FULL"])
    origin = draw.choice(
        [
            relation(),
            f"{relation()} NATURAL {how} JOIN {relation()}",
            f"{relation()} {how} JOIN {relation()} USING ({column()})",
            f"{relation()} {how} JOIN {relation()} USING (id, {column()})",
        ]
    )
    chosen = draw.choice(["*", "count(*) AS id", column(), f"{column()} AS name", f"max({column()}) AS made"])
    return f"SELECT {chosen} FROM {origin}"


def test_no_view_tells_two_databases_apart_that_differ_only_in_what_is_withheld(tmp_path):
    draw, views = random.Random(1), {}
    tables = """CREATE TABLE users (id INTEGER PRIMARY KEY, name, password UNIQUE, made AS (upper(password)));
        CREATE TABLE old (id, password); CREATE TABLE secrets (id, name); CREATE TABLE plain (id, name, made);
        CREATE VIRTUAL TABLE words USING fts5(name, password); INSERT INTO plain VALUES (1, 'one', 'ONE');
        INSERT INTO users VALUES (1, 'ann', '{0}'); INSERT INTO old VALUES (1, '{1}');
        INSERT INTO secrets VALUES (1, '{0}'); INSERT INTO words VALUES ('ann', '{1}');"""
    trial = run_script(tmp_path / "trial.db", tables)
    while len(views) < 250:
        query = random_query(draw, draw.sample(list(views), min(len(views), 2)) if len(views) > 200 else [])
        try:
            fetch(trial, query)
        except sqlite3.OperationalError:
            continue
        views[name := f"v{len(views)}"] = f"CREATE VIEW v{len(views)} AS {query};"
        run_script(trial, views[name])
    one, other = (
        Mirror(tmp_path / f"{at}.db", tmp_path / str(at)).sync(tables.format(*secrets) + "".join(views.values()))
        for at, secrets in enumerate([("one", "one"), ("two", "three")])
    )
    assert len(one.tables) > 30
    assert {name: one.rows(name) for name in one.tables} == {name: other.rows(name) for name in other.tables}


def test_a_platforms_rules_hold_for_copies_of_its_tables(mirror):
    swarm_database(mirror.path)
    mirror.sync(
        f"""CREATE TABLE oauth_apps_old (a); CREATE TABLE agents_backup_2 (setupScript);
        INSERT INTO oauth_apps_old VALUES ('{SECRET}');
        INSERT INTO agents_backup_2 VALUES ('login --token "{SECRET}"'), (CAST('TOKEN={SECRET}' AS BLOB))"""
    )
    assert mirror.rows("agents_backup_2") == [('login --token "[withheld]"',), (b"TOKEN=[withheld]",)]
    assert not mirror.holds(SECRET)


def test_generated_columns_follow_their_inputs(mirror):
    mirror.sync(
        """CREATE TABLE t (a DECIMAL(9, 2) DEFAULT ')', /* , */ c AS (b || a) STORED, b AS (substr([api key], 1, 4)),
        "api key", d AS (a + 1)); INSERT INTO t (a, "api key") VALUES (1, 'abcdef')"""
    )
    assert (mirror.names("t"), mirror.rows("t")) == (["a", "d"], [(1, 2)])


def test_a_full_text_copy_goes_with_its_excluded_table(mirror):
    swarm_database(mirror.path)
    mirror.sync("CREATE TABLE agent_memory (name, content); CREATE VIRTUAL TABLE memory_fts USING fts5(name, content)")
    assert "memory_fts" in mirror.tables
    assert "agent_memory.content" in mirror.sync(exclude=("agent_memory.content",)).withheld["memory_fts"]


def test_include_and_exclude(mirror):
    script = f"""{USERS} CREATE TABLE "a.b" (x, y); CREATE TABLE old_logs (z); CREATE TABLE t (n_logs);
        CREATE VIEW names AS SELECT name FROM users"""
    mirror.sync(script, exclude=("*_LOGS", "a.b.y", "users.name"))
    assert list(mirror.withheld) == ["users.name", "users.password", "a.b.y", "old_logs", "names"]
    assert mirror.names("t") == ["n_logs"]

    mirror.sync(include=("names", "a.b.x"))
    assert {table: mirror.names(table) for table in mirror.tables} == {"a.b": ["x"], "names": ["name"]}
    assert mirror.withheld["users"] == "not included in the sync"
    assert mirror.sync(include=("users",)).names("users") == ["id", "name"]


def test_an_excluded_key_does_not_survive_as_the_rowid(mirror):
    assert [column.name for column in mirror.sync(USERS, exclude=("users.id",)).tables["users"].columns] == ["name"]
    mirror.sync("CREATE VIRTUAL TABLE r USING rtree(id, low, high)", exclude=("r.id",))
    assert [column.name for column in mirror.tables["r"].columns] == ["low", "high"]


@pytest.mark.parametrize("option", ["include", "exclude", "secrets", "index"])
def test_a_pattern_that_matches_nothing_is_reported(mirror, option):
    mirror.sync(USERS, **{option: ("users.name", "user.*", "users.nope")})
    assert mirror.notices == dict.fromkeys(
        ("user.*", "users.nope"), f"this {option} pattern matches no table or column"
    )


def test_long_text_is_indexed_unless_the_user_chooses(mirror):
    mirror.sync(
        """CREATE TABLE t (id, at, n, prose, json); INSERT INTO t
        VALUES (hex(randomblob(32)), datetime(), 1, 'three short words', json_array(hex(randomblob(40))))"""
    )
    assert mirror.tables["t"].indexed == ("prose", "json")
    assert mirror.sync(index=()).tables["t"].indexed == ()
    assert mirror.sync(index=("t.id", "t.n")).tables["t"].indexed == ("id",)
    assert mirror.notices == {"t.n": "not indexed: it is not text"}
