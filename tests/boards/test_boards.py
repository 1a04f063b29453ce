import json
from collections import Counter
from statistics import fmean

import pytest
from PIL import Image

from helpers import EXAMPLES, json_lines, lab_of
from rewardlab import UserError
from rewardlab.boards import make_boards
from rewardlab.boards.games import quotas
from rewardlab.scoring import all_tie

SIZES = "data={train: 300, test: 75}"
TICTACTOE = EXAMPLES / "tictactoe.yaml"


@pytest.mark.parametrize("source", ["density_max_whole", "sudoku", TICTACTOE], ids=str)
def test_levels_are_exact_and_the_splits_share_nothing(source):
    lab = lab_of(SIZES, "data.drop_flat=true", source=source)
    boards = make_boards(lab)
    assert Counter(sample.level for sample in boards.train) == {level: 20 * level for level in range(1, 6)}
    assert Counter(sample.level for sample in boards.test) == {level: 5 * level for level in range(1, 6)}
    assert len({sample.state for sample in boards.train + boards.test}) == 375
    assert not {sample.game for sample in boards.train} & {sample.game for sample in boards.test}
    difficulties = [
        lab.game.difficulty(sample.state)
        for sample in sorted(boards.train, key=lambda s: (s.level, lab.game.difficulty(s.state)))
    ]
    assert difficulties == sorted(difficulties)


def test_quotas_add_up():
    for size in range(1, 100):
        assert sum(quotas(size).values()) == size
        assert all(abs(count - size * level / 15) < 1 for level, count in quotas(size).items())


@pytest.mark.parametrize("source", ["density_max_whole", TICTACTOE], ids=str)
def test_the_seed_alone_decides_the_boards(monkeypatch, source):
    alone = make_boards(lab_of(SIZES, source=source))
    monkeypatch.setenv("REWARDLAB_WORKERS", "2")
    assert make_boards(lab_of(SIZES, source=source)) == alone
    assert make_boards(lab_of(SIZES, "seed=1", source=source)).train != alone.train


def test_drop_flat_filters_the_training_boards_alone():
    lab = lab_of(SIZES, "data.drop_flat=true")
    dropped, kept = make_boards(lab), make_boards(lab_of(SIZES, "data.drop_flat=false"))

    def ties(samples):
        return all_tie(lab, [(sample.state, sample.seed) for sample in samples]).sum()

    assert ties(dropped.train) == 0 < ties(kept.train)
    assert dropped.test == kept.test
    assert ties(dropped.test) > 0


def test_a_stronger_player_reaches_higher_tiles():
    random, blind = (make_boards(lab_of(SIZES, f"data.source={name}")).train for name in ("random", "blind"))
    assert fmean(sample.state.highest for sample in blind) > 1.5 * fmean(sample.state.highest for sample in random)


def test_boards_from_a_file(tmp_path):
    lab = lab_of(SIZES, "data.drop_flat=false")
    states = [sample.state for sample in make_boards(lab).test]
    path = json_lines(tmp_path / "boards.jsonl", [{"state": lab.game.encode(state)} for state in states * 2])
    boards = make_boards(lab_of(f"data={{source: {path}, train: 75, test: 75, drop_flat: false}}"))
    assert {sample.state for sample in boards.train} == set(states)
    assert not {sample.state for sample in boards.test} & set(states)
    with pytest.raises(UserError, match="has 75 distinct boards"):
        make_boards(lab_of(f"data={{source: {path}, train: 76, drop_flat: false}}"))


@pytest.mark.parametrize(
    ("source", "override"),
    [(TICTACTOE, "data.train=5000"), ("density_max_whole", "rewards={valid_action: null}")],
    ids=str,
)
@pytest.mark.slow
def test_too_few_boards(source, override):
    with pytest.raises(UserError, match=r"data\.train: too few distinct boards"):
        make_boards(lab_of(override, source=source))


@pytest.mark.parametrize("recipe", ["density_max_whole", "sudoku"])
def test_the_dataset_command(cli, tmp_path, recipe):
    assert cli("dataset", recipe, "data={train: 15, test: 5}", "--out", "boards").code == 0
    for split, size in (("train", 15), ("test", 5)):
        rows = [json.loads(line) for line in (tmp_path / f"boards/{split}.jsonl").read_text().splitlines()]
        assert len(rows) == size
        assert all(len(row["state"]) == 4 and 1 <= row["level"] <= 5 for row in rows)
        assert Image.open(tmp_path / "boards" / rows[-1]["image"]).size == (256, 256)
    again = cli("dataset", recipe, "--out", "boards")
    assert (again.code, "not empty" in again.err) == (2, True)
