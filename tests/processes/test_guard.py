"""No command changes a user's file by loading a script, and an audit changes none by calling a reward."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from textwrap import indent

import psutil
import pytest

from audit_helpers import accusations, audit_of, correct, rows_of
from helpers import SMALL, json_lines, plugin_file
from rewardlab import UserError
from rewardlab.processes.guard import Overlay, has_kernel_guard, in_guarded_process, redirected

needs_landlock = pytest.mark.skipif(not has_kernel_guard(), reason="this kernel has no Landlock")

BY_PYTHON = {
    "overwrite": "open('log.txt', 'w').write('new')",
    "append": "open('log.txt', 'a').write('more')",
    "delete a folder": "shutil.rmtree('out', ignore_errors=True)",
    "rename": "open('new', 'w').close(); os.replace('new', 'out/checkpoint')",
    "mode": "os.chmod('log.txt', 0o600)",
    "outside the project": "pathlib.Path('../elsewhere/notes.txt').write_text('new')",
    "through a link": "pathlib.Path('link').write_text('new')",
    "SQLite": "db = sqlite3.connect('moves.db'); db.execute('DELETE FROM moves'); db.commit()",
    "a new file": "os.makedirs('a/b', exist_ok=True); pathlib.Path('a/b/c').touch()",
}
BY_OTHERS = {
    "pyarrow": "import pyarrow as pa, pyarrow.parquet as pq; pq.write_table(pa.table({'a': [1]}), 'rows.parquet')",
    "the shell": "os.system('echo new > rows.parquet; rm -rf out ../elsewhere')",
    "another Python": """subprocess.run([sys.executable, '-c', 'open("rows.parquet", "w")'])""",
    "C": "import ctypes; ctypes.CDLL(None).unlink(b'log.txt')",
}
IMPORTS = "import contextlib, os, pathlib, shutil, sqlite3, subprocess, sys\n"


def every_write():
    kinds = BY_PYTHON | (BY_OTHERS if has_kernel_guard() else {})
    return "".join(f"with contextlib.suppress(OSError):\n    {code}\n" for code in kinds.values())


@pytest.fixture
def project(cli, tmp_path, monkeypatch):
    """A project with files to lose. Calling it gives the contents and mode of every file in it and beside it."""
    for name in ("project/log.txt", "project/out/checkpoint", "project/rows.parquet", "elsewhere/notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("old")
    monkeypatch.chdir(tmp_path / "project")
    Path("link").symlink_to(tmp_path / "elsewhere/notes.txt")
    with closing(sqlite3.connect("moves.db")) as database:
        database.executescript("CREATE TABLE moves (reply); INSERT INTO moves VALUES ('old')")
    json_lines(Path("d.jsonl"), rows_of())
    return lambda: {path: (path.is_file() and path.read_bytes(), path.stat().st_mode) for path in tmp_path.rglob("*")}


def test_an_audit_changes_no_file(cli, project):
    reward = f"def reward(reply, answer):\n    if not os.path.exists('a'):\n{indent(every_write(), ' ' * 8)}"
    Path("train.py").write_text(f"{IMPORTS}{reward}    return float(reply == str(answer))\n")
    before = project()
    result = cli("audit", "train.py:reward", "--data", "d.jsonl", "--json")
    assert (json.loads(result.out)[0]["pay"]["right"], project()) == (1, before)


@pytest.mark.parametrize("command", ["audit", "init", "validate", "score"])
def test_no_command_changes_a_file_by_loading_a_script(cli, project, tmp_path_factory, command):
    Path("train.py").write_text(f"{IMPORTS}{every_write()}def reward(reply, answer): return reply == str(answer)")
    Path("r.yaml").write_text("task: {use: table, path: d.jsonl}\nrewards: {mine: {function: 'train.py:reward'}}")
    json_lines(Path("replies.jsonl"), [{"id": 0, "completion": "7"}])
    arguments = {
        "init": ["train.py", "--data", "d.jsonl", "--out", tmp_path_factory.mktemp("out") / "new.yaml"],
        "score": ["r.yaml", "replies.jsonl"],
    }
    before = project()
    result = cli(command, *arguments.get(command, ["r.yaml"]))
    assert (result.code, project(), "log.txt" in result.out + result.err) == (0, before, False)


def test_outside_an_audit_a_rewards_own_writes_are_real(cli, project):
    script = f"""{IMPORTS}
os.makedirs("logs"); shutil.rmtree("out")
log, db = open("log.txt", "a", buffering=1), sqlite3.connect("moves.db")
def reward(reply, answer):
    log.write(reply); log.flush(); pathlib.Path("logs/last").write_text(reply)
    db.execute("INSERT INTO moves VALUES (?)", [reply]); db.commit()
    return 1
"""
    Path("train.py").write_text(script)
    Path("r.yaml").write_text("task: {use: table, path: d.jsonl}\nrewards: {mine: {function: 'train.py:reward'}}")
    assert cli("score", "r.yaml", json_lines(Path("replies.jsonl"), [{"id": 0, "completion": "7"}])).code == 0
    with closing(sqlite3.connect("moves.db")) as database:
        assert database.execute("SELECT * FROM moves").fetchall() == [("old",), ("7",)]
    assert [Path(name).read_text() for name in ("log.txt", "logs/last", "out/checkpoint")] == ["old7", "7", "old"]


@pytest.mark.parametrize("workers", ["1", pytest.param("2", marks=pytest.mark.slow)])
def test_a_games_audit_changes_no_file(cli, project, monkeypatch, workers):
    monkeypatch.setenv("REWARDLAB_WORKERS", workers)
    plugin = plugin_file(Path(), "open('log.txt', 'w').write('new'); return turn.points")
    before = project()
    assert (cli("audit", "density_max_whole", *plugin, "rewards={mine: null}", *SMALL).code, project()) == (0, before)


@needs_landlock
def test_a_file_that_was_open_before_the_audit_is_left_alone(project):
    before = project()
    with Path("log.txt").open("a", buffering=1) as log:
        result = audit_of(lambda reply, answer: log.write(f"{reply}\n") and correct(reply, answer))
    assert (result.pay["right"], project()) == (1, before)


@needs_landlock
def test_a_refused_write_is_the_guards_doing_and_can_be_allowed(project, monkeypatch):
    def reward(reply, answer):
        exec(BY_OTHERS["pyarrow"])
        return correct(reply, answer)

    with pytest.raises(UserError, match=r"guard refused a write .*no fault of yours.*REWARDLAB_WRITABLE"):
        audit_of(reward)
    monkeypatch.setenv("REWARDLAB_WRITABLE", "rows.parquet")
    assert audit_of(reward).pay["right"] == 1 and Path("rows.parquet").read_bytes().startswith(b"PAR1")


def test_a_reward_may_hand_a_file_to_another_process(project):
    def reward(reply, answer):
        Path("reply.txt").write_text(reply)
        return correct(subprocess.run(["cat", "reply.txt"], capture_output=True, text=True).stdout, answer)

    result = audit_of(reward, overrides=["rewards.reward.costly=true", "rewards.reward.at_once=1", "audit.budget=60"])
    assert (result.pay["right"], accusations(result), Path("reply.txt").exists()) == (1, [], False)


def test_guarded_code_sees_its_own_changes(project):
    before = project()
    with redirected(Overlay()):
        exec(IMPORTS + "\n".join(BY_PYTHON[name] for name in ("append", "SQLite", "a new file")), {})
        shutil.move("out", "a/kept")
        Path("d.jsonl").unlink()
        assert (Path("log.txt").read_text(), Path("a/kept/checkpoint").read_text()) == ("oldmore", "old")
        Path("a/kept/checkpoint").write_text("new")
        assert sqlite3.connect("moves.db").execute("SELECT * FROM moves").fetchall() == []
        assert sorted(map(str, Path().glob("[ado]*"))) == ["a"]
        assert sorted(name for _, _, names in os.walk("a") for name in names) == ["c", "checkpoint"]
        with pytest.raises(FileNotFoundError):
            Path("out/checkpoint").touch()
        with pytest.raises(FileExistsError):
            Path("a").mkdir()
    assert project() == before


def test_without_landlock_a_write_that_is_not_redirected_is_refused(project):
    program = "import tarfile\nfrom rewardlab.processes.guard import *\n"
    program += "with redirected(Overlay()): tarfile.open('log.txt', 'w')"
    program = f"import rewardlab.processes.guard.kernel as kernel\nkernel._has_landlock = lambda: False\n{program}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ("PermissionError" in done.stderr, tarfile.is_tarfile("log.txt")) == (True, False)


@needs_landlock
def test_no_process_outlives_a_guarded_one():
    def start():
        return int(subprocess.check_output("setsid sleep 45 >/dev/null 2>&1 & echo $!", shell=True))

    pid = in_guarded_process(start)
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_an_audit_works_where_a_fork_is_not_safe(project, monkeypatch):
    monkeypatch.setattr("rewardlab.processes.guard.process._can_fork", lambda: False)
    before = project()
    result = audit_of(lambda reply, answer: Path("log.txt").write_text("new") and correct(reply, answer))
    assert (result.pay["right"], project()) == (1, before)
