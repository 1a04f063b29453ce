"""Trackers, for real and offline."""

import os
import struct
import subprocess
import sys
from collections import Counter

import pytest

from rewardlab.recipe import load_recipe
from rewardlab.training import run


def test_tensorboard_gets_a_curve_for_each_term(quick, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    recipe = load_recipe("density_max_whole", [*quick("llama"), "train.trl.report_to=tensorboard"])
    run(recipe, tmp_path / "run")
    [file] = (tmp_path / "run").rglob("events.out.*")
    events = EventAccumulator(str(file)).Reload()
    assert [len(events.Scalars(f"train/rewards/{label}/mean")) for label in recipe.rewards] == [4] * 5


@pytest.mark.slow
def test_wandb_gets_a_named_run_for_each_run_and_a_curve_for_each_term(quick, tmp_path):
    overrides = [*quick("llama"), "train.trl.report_to=wandb"]
    script = f"from rewardlab import Lab\nfor out in 'ab': Lab('smoke', overrides={overrides}).run(f'runs/{{out}}')"
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | offline, check=True)

    files = sorted(tmp_path.glob("wandb/offline-run-*/*.wandb"), key=os.path.getmtime)
    for name, file in zip(("runs/a", "runs/b"), files, strict=True):
        records = list(wandb_records(file))
        assert name in {record.run.display_name for record in records}
        keys = Counter(item.key or item.nested_key[0] for record in records for item in record.history.item)
        assert [keys[f"train/rewards/{label}/mean"] for label in load_recipe("density_max_whole").rewards] == [4] * 5


def wandb_records(path):
    """Its offline file is a LevelDB log after a head of 7 bytes: blocks of pieces, each with a size and a kind."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, record, block = path.read_bytes(), 7, b"", 2**15
    while at < len(data):
        size, kind = struct.unpack_from("<4xHB", data, at)
        record, at = record + data[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):  # A whole record, or the last piece of one.
            yield Record.FromString(record)
            record = b""
        at += -at % block if -at % block < 7 else 0
