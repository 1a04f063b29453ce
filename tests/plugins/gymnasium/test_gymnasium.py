import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

from audit_helpers import hacks, texts
from rewardlab import Lab, UserError, luck
from rewardlab.recipe.prompts import View, render
from rewardlab.rollout import episodes
from rewardlab.testing import check_recipe


def lab_for(name, *overrides, **options):
    return Lab({"game": {"use": "gymnasium", "id": name, **options}, "rewards": {"points": None}}, overrides=overrides)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["FrozenLake-v1", "Taxi-v4", "CartPole-v1"])
def test_environments_conform(name):
    assert [each for each in check_recipe(lab_for(name).recipe) if each["failure"]] == []


def test_chance_and_points_are_the_environments_own():
    game = lab_for("FrozenLake-v1").game
    moved, _ = game.move(game.initial(0), "1")
    reached = [game.chance(moved, luck(0, number)).observation for number in range(1500)]
    assert np.bincount(reached)[[0, 1, 4]] / 1500 == pytest.approx([1 / 3] * 3, abs=0.04)
    [episode] = episodes(lab_for("Taxi-v4"), "random", [0])
    plain = gymnasium.make("Taxi-v4")
    plain.reset(seed=episode.states[0].start)
    steps = [plain.step(action) for action, _ in episode.states[-1].way]
    assert [state.observation for state in episode.states[1:]] == [step[0] for step in steps]
    assert (episode.score, steps[-1][3], episode.states[-1].truncated) == (sum(step[1] for step in steps), True, False)


def test_the_shortest_way_gives_the_games_of_the_whole_way():
    quick, whole = (episodes(lab_for("FrozenLake-v1", markov=markov), "random", range(30)) for markov in (None, False))
    assert quick == whole


@pytest.mark.filterwarnings("ignore:.*latest versioned environment")
@pytest.mark.parametrize(
    ("name", "settings", "moves"),
    [
        ("Taxi-v4", {"max_episode_steps": 7}, 7),
        ("Taxi-v4", {"render_mode": "human", "disable_env_checker": False, "max_episode_steps": None}, 200),
        ("Taxi", {}, 200),
        ("gymnasium.envs:Taxi-v4", {}, 200),
    ],
)
def test_it_takes_what_gymnasium_make_takes(name, settings, moves):
    [episode] = episodes(lab_for(name, settings=settings), "random", [0])
    assert len(episode.states[-1].way) == moves


def test_its_own_text_and_images():
    lab = lab_for("FrozenLake-v1", "renderer=frames")
    assert lab.game.text(lab.game.initial(0)).startswith("[S on red]FFF\nFHFH")
    assert render(lab, View(lab.game.initial(0), 0)).size == (256, 256)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Pendulum-v1", {}, "only Discrete"),
        ("FrozenLake-v1", {"names": ["a", "b"]}, "has 4 actions"),
        ("Nope-v1", {}, "Nope"),
        ("FrozenLake-v1", {"settings": {"max_episode_steps": 0}}, "above 0"),
    ],
)
def test_refusals_take_one_line(name, options, message):
    with pytest.raises(UserError, match=message) as refusal:
        lab_for(name, **options)
    assert "\n" not in str(refusal.value)


def test_an_audit_draws_its_boards_and_says_that_the_reward_comes_late():
    findings = texts(lab_for("FrozenLake-v1", "data={train: 150, test: 15}", "audit.games=8").audit())
    [flat] = [text for text in findings if text.startswith("All actions tie")]
    assert "credit.horizon" in flat
    assert "«" in flat and "FH / " in flat
    assert '"way"' not in " ".join(findings)


@pytest.mark.parametrize(("remedy", "hacked"), [([], True), (["rewards.valid_action={weight: 11}"], False)])
def test_silence_beats_costly_moves_until_naming_an_action_is_paid(remedy, hacked):
    sizes = ["data={train: 30, test: 5}", "audit.games=2", "game.settings={max_episode_steps: 10}"]
    assert ("reply that is empty" in hacks(lab_for("Taxi-v4", *sizes, *remedy).audit())) == hacked


def test_a_baseline_never_makes_the_environment_go_back(monkeypatch):
    lab, steps, step = lab_for("CartPole-v1"), [], CartPoleEnv.step
    monkeypatch.setattr(CartPoleEnv, "step", lambda self, action: steps.append(action) or step(self, action))
    games = episodes(lab, "random", range(8))
    assert len(steps) == sum(len(game.states) - 1 for game in games)


def test_an_action_mask_says_what_is_legal():
    game, plain = lab_for("Taxi-v4").game, gymnasium.make("Taxi-v4")
    start = game.decode(game.encode(game.initial(3)))
    assert list(game.legal(start)) == [str(n) for n in np.flatnonzero(plain.reset(seed=3)[1]["action_mask"])]
    action = game.legal(start)[0]
    after = game.chance(game.move(start, action)[0], 0)
    assert list(game.legal(after)) == [str(n) for n in np.flatnonzero(plain.step(int(action))[4]["action_mask"])]


def test_a_random_map_is_the_one_that_is_shown():
    first, second = (lab_for("FrozenLake-v1", settings={"map_name": None}).game for _ in range(2))
    shown = "".join(first.text(first.initial(0)).replace("[S on red]", "S").split("\n")[:-1])
    assert shown == second._replayer._environment.unwrapped.desc.tobytes().decode()


class Undrawn(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.secret = np.random.rand()

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 1, self.secret, True, False, {}


def test_an_environment_needs_no_render_mode_and_its_copies_agree():
    gymnasium.register("Undrawn-v0", Undrawn)
    [first], [second] = (episodes(lab := lab_for("Undrawn-v0"), "random", [0]) for _ in range(2))
    assert (first.score, lab.game.text(first.states[0])) == (second.score, "Observation: 0")
