import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from agentlake.cli import main
from tests.support.syncing import command, exchange, execute, manifest_of, unlisted_files
from tests.support.transcripts import write_claude


@pytest.fixture
def cli(store, capsys):
    def call(*arguments):
        return main([*map(str, arguments), "--store", str(store)]), *capsys.readouterr()

    return call


def test_the_summary_says_what_was_stored_skipped_replaced_and_withheld(cli, projects, tmp_path):
    path = write_claude(projects / "\x1b[31m", "s", exchange("x"))
    path.write_bytes(path.read_bytes() + b"not json\n")
    script = "CREATE TABLE users (name, password); INSERT INTO users VALUES (CAST(x'ff' AS TEXT), 'hunter2')"
    code, out, err = cli("sync", projects, f"shop={execute(tmp_path / 'app.db', script)}")
    assert code == 0
    assert "1 sessions, 4 messages" in out and "1 table, 1 row" in out
    assert "s.jsonl:5: " in err and "withheld users.password" in err and "users.name: invalid UTF-8" in err
    assert "\x1b" not in out + err
    assert cli("sync")[1].startswith("Nothing new")
    assert "withheld" not in cli("sync", "shop", "--secrets", "users.password")[2]


def test_exit_codes(cli, store, projects, tmp_path):
    write_claude(projects, "s", exchange("x"))
    assert cli("verify")[0] == 1
    assert cli("sync", f"core={projects}")[0] == 2
    code, out, err = cli("sync", projects, tmp_path / "missing")
    assert (code, "Made snapshot" in out, "missing does not exist" in err) == (1, True, True)
    assert cli("verify")[0] == 0
    (store / manifest_of(store).table("core", "tool_uses").segments[0].file.path).unlink()
    code, out, err = cli("verify")
    assert (code, "of tool_uses) is missing" in out, "--repair" in err) == (1, True, True)
    assert cli("verify", "--repair")[0] == 0
    assert cli("forget", "nope")[0] == 1
    assert cli("forget", "s")[:2] == (0, "Forgot 1 session:\n  s\n")
    assert cli("remove", "projects")[0] == 0


def test_a_terminal_gets_a_progress_bar(store, projects):
    write_claude(projects, "s", exchange("x"))
    screen, terminal = pty.openpty()
    environment, shown = {**os.environ, "TERM": "xterm"}, b""
    with subprocess.Popen(command(store, "sync", projects), stderr=terminal, env=environment) as process:
        os.close(terminal)
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as stream:
            while block := stream.read(4096):
                shown += block
    assert (process.returncode, b"Indexing" in shown) == (0, True)


@pytest.mark.parametrize(("ending", "exit_code"), [(signal.SIGINT, 130), (signal.SIGTERM, 0)])
def test_a_watcher_ends_cleanly(store, projects, ending, exit_code):
    write_claude(projects, "s", exchange("x"))
    with subprocess.Popen(
        command(store, "sync", projects, "--watch"),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as watcher:
        assert "Watching" in watcher.stderr.readline()
        watcher.send_signal(ending)
        assert "Traceback" not in watcher.stderr.read()
    assert (watcher.returncode, unlisted_files(store)) == (exit_code, [])


def test_a_sync_with_nothing_new_loads_nothing_heavy(cli, store, projects, tmp_path):
    write_claude(projects, "s", exchange("x"))
    cli("sync", projects, execute(tmp_path / "app.db", "CREATE TABLE t (a)"))
    script = f"import sys, agentlake; agentlake.sync(store={str(store)!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pyarrow", "duckdb", "tantivy", "genai_prices", "rich"} & set(loaded)
