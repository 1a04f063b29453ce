"""What is left after a kill or a full disk, and the command's small things."""

import errno
import json

import pytest

from helpers import SMALL
from rewardlab import __version__
from rewardlab.base.files import replacing

QUICK = [*SMALL, "rehearse={seeds: 1, steps: 1, games: 2}", "--out", "out"]


@pytest.mark.parametrize("others", [[], ["exp_density"]])
def test_a_rehearsal_runs_again_in_the_folder_of_a_killed_one(cli, tmp_path, others):
    own = tmp_path / "out" / ("1-density_max_whole" if others else "")
    (own / "seed-0").mkdir(parents=True)
    for path in (tmp_path / "out/.unfinished", own / "recipe.yaml", own / "seed-0/.weights.safetensors.draft"):
        path.touch()
    (own / "notes.txt").touch()
    assert "not empty" in cli("rehearse", "density_max_whole", *others, *QUICK).err
    (own / "notes.txt").unlink()
    assert [cli("rehearse", "density_max_whole", *others, *QUICK).code for _ in range(2)] == [0, 2]


def test_a_failed_write_names_its_file(tmp_path):
    with pytest.raises(OSError, match=r"a\.json"), replacing(tmp_path / "a.json"):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_the_version(cli):
    assert cli("--version").out == f"rewardlab {__version__}\n"


def test_eval_cuts_games_after_some_moves(cli):
    players = json.loads(
        cli("eval", "density_max_whole", "--player", "random", "--games", 2, "--moves", 3, "--json").out
    )
    assert {(each["mean_moves"], each["cut_games"]) for each in players["players"].values()} == {(3, 2)}
