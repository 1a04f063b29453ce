"""`dataset` after an interruption, and beside another."""

import os
import subprocess
import sys
import time

import psutil
import pytest
from filelock import FileLock

from rewardlab.boards import export

SMALL = ["density_max_whole", "data={train: 10, test: 5}", "--out", "d"]


def test_leftovers_are_replaced_and_nothing_else_is(cli, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(export, "write_json", interrupt)
        assert cli("dataset", *SMALL, "data.train=15").code != 0
    (mine := tmp_path / "d/images/mine.png").touch()
    assert ("not empty" in cli("dataset", *SMALL).err, len(list(mine.parent.iterdir()))) == (True, 21)
    mine.unlink()
    with FileLock(tmp_path / "d/.lock"):
        assert "another process" in cli("dataset", *SMALL).err
    assert cli("dataset", *SMALL).code == 0
    assert {path.name for path in tmp_path.glob("d/*")} == {"dataset.json", "images", "test.jsonl", "train.jsonl"}
    assert len(list(mine.parent.iterdir())) == 15
    assert "not empty" in cli("dataset", *SMALL).err


@pytest.mark.slow
def test_workers_end_with_a_killed_parent(cli, tmp_path):
    command = [sys.executable, "-m", "rewardlab", "dataset", *SMALL, "data.train=5000"]
    with subprocess.Popen(command, env=os.environ | {"REWARDLAB_WORKERS": "2"}) as process:
        while not any(tmp_path.glob("d/images/*")):
            assert process.poll() is None
            time.sleep(0.05)
        workers = [child for child in psutil.Process(process.pid).children() if "popen_loky" in str(child.cmdline())]
        process.kill()
    alive = [each for each in psutil.wait_procs(workers, timeout=20)[1] if each.status() != psutil.STATUS_ZOMBIE]
    for each in alive:
        each.kill()
    assert (len(workers), alive) == (2, [])
    assert cli("dataset", *SMALL).code == 0
