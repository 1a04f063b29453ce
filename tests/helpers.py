"""Small things that many tests need."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from rewardlab.recipe import build, load_recipe
from rewardlab.scoring import Group, score

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs" / "examples"
SMALL = ("data.train=150", "data.test=30", "audit.games=8", "audit.baseline_moves=1")
PAIR = [[2, 2, 4, 0], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]


def grid(drawing):
    """Rows of numbers from a drawing, in which a dot is an empty cell."""
    return [[0 if cell == "." else int(cell) for cell in line.split()] for line in drawing.strip().splitlines()]


def lab_of(*overrides, source="density_max_whole"):
    return build(load_recipe(source, overrides))


def paid(lab, *replies, board=PAIR, seed=0, progress=0.0):
    """Each reply's raw values and total, with the replies as one group."""
    scores = score(lab, [Group(lab.game.decode(board), seed, replies, progress)])
    return [(list(raw.values()), total) for _, raw, total in scores.plain(lab.labels)]


def plugin_file(folder, body, name="mine.py"):
    """A local plugin whose reward `mine` has this body. Returns the overrides that load it."""
    path = folder / name
    path.write_text(
        "import os\nimport numpy as np\nimport rewardlab\n\n"
        f"def mine(turn):\n    {body}\n\n"
        "@rewardlab.hookimpl\ndef rewardlab_rewards():\n    return {'mine': mine}\n"
    )
    return [f"plugins=[{path}]"]


def group_plugin(folder):
    """A local plugin whose reward `rarity` pays 1 less the share of the group with the same reply."""
    (folder / "rare.py").write_text(
        "import rewardlab\n\n@rewardlab.group_reward\ndef rarity(turns):\n"
        "    replies = [turn.completion for turn in turns]\n"
        "    return [1 - replies.count(reply) / len(replies) for reply in replies]\n\n"
        "@rewardlab.hookimpl\ndef rewardlab_rewards():\n    return {'rarity': rarity}\n"
    )
    return [f"plugins=[{folder / 'rare.py'}]"]


def json_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def as_format_2(folder):
    """Turn a run's log into the one table of earlier releases, which can be edited."""
    with closing(sqlite3.connect(Path(folder) / "run.sqlite")) as database:
        database.executescript("CREATE TABLE flat AS SELECT * FROM moves; DROP VIEW moves;")
        database.execute("ALTER TABLE flat DROP COLUMN messages")
        for table in ("texts", "batches", "groups", "outcomes", "replies", "numbers", "transcripts"):
            database.execute(f"DROP TABLE {table}")
        database.executescript("ALTER TABLE flat RENAME TO moves; PRAGMA user_version = 2;")
    return folder


def logged_moves(folder):
    with closing(sqlite3.connect(Path(folder) / "run.sqlite")) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute("SELECT * FROM moves ORDER BY id")]
