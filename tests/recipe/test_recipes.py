import json
import os
import subprocess
import sys

import jsonschema
import pytest

from helpers import ROOT, lab_of
from rewardlab import UserError
from rewardlab.recipe import load_recipe, recipe_schema
from rewardlab.recipe.prompts import View, messages, render
from rewardlab.recipe.yaml_text import read_yaml
from rewardlab.sweep.plan import load_sweep
from rewardlab.training import validate

LEAST = "game: 2048\nrewards:\n  legal_move:\n"


def written(tmp_path, text, name="mine.yaml"):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    return tmp_path / name


@pytest.mark.parametrize("path", sorted(ROOT.glob("recipes/*.yaml")), ids=lambda path: path.stem)
def test_shipped_recipes(path, tmp_path):
    recipe = load_recipe(path.stem)
    jsonschema.validate(read_yaml(path), recipe_schema())
    assert load_recipe(written(tmp_path, json.dumps(validate(recipe)))) == recipe


@pytest.mark.parametrize("path", sorted(ROOT.glob("recipes/sweeps/*.yaml")), ids=lambda path: path.stem)
def test_shipped_sweeps(path):
    _, _, cells = load_sweep(path.stem, [])
    assert len({cell.key for cell in cells}) == len(cells) >= 6


@pytest.mark.parametrize(
    "fault", [{"train": {"stepz": 1}}, {"train": {"steps": 0}}, {"rewards": {"highest_tile": {"bonsu": 1}}}]
)
def test_the_json_schema_finds_faults(fault):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"extends": "density_max_whole"} | fault, recipe_schema())


def test_the_least_recipe(tmp_path):
    recipe = load_recipe(written(tmp_path, LEAST + "train:\n  learning_rate: 4e-5\ndata:\n"))
    assert (recipe.name, recipe.game.use, recipe.train.learning_rate, recipe.train.response) == (
        "mine",
        "2048",
        4e-5,
        "think",
    )
    assert (recipe.renderer.use, len(recipe.renderer.options["styles"])) == ("tiles", 4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_recipes_as_windows_saves_them(tmp_path, encoding):
    text = LEAST + "prompt: {user: Où?}\n"
    clean = load_recipe(written(tmp_path, text))
    (tmp_path / "mine.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_recipe(tmp_path / "mine.yaml") == clean


def test_sections_merge_and_rewards_replace(tmp_path):
    written(tmp_path, "extends: density_max_whole\ntrain: {steps: 7}\n", "base/parent.yaml")
    recipe = load_recipe(
        written(tmp_path, "extends: base/parent.yaml\nrenderer: text\nrewards: {survival: }\ntrain: {beta: 0.1}")
    )
    assert (recipe.train.steps, recipe.train.beta, recipe.train.response) == (7, 0.1, "choice")
    assert (list(recipe.rewards), recipe.renderer.options) == (["survival"], {})


def test_overrides():
    recipe = load_recipe(
        "density_max_whole",
        [
            "rewards.highest_tile.bonus=1",
            "rewards.deep={use: expectimax, depth: 3}",
            "train.trl.scale_rewards=none",
            "prompt.user=Board: {board} #1",
        ],
    )
    assert (recipe.rewards["highest_tile"].options, len(recipe.rewards)) == ({"bonus": 1}, 6)
    assert recipe.rewards["deep"].options["depth"] == 3
    assert (recipe.train.scale_rewards, recipe.train.trl, recipe.prompt.user) == (
        "none",
        {},
        "Board: {board} #1",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEAST + "  densty_ratio:", "rewards.densty_ratio: no such reward. Did you mean density_ratio?"),
        (
            LEAST + "  highest_tile: {bonsu: 1}",
            "rewards.highest_tile.bonsu: no such key. Did you mean bonus?",
        ),
        (LEAST + "  highest_tile: {bonus: .nan}", "finite"),
        (LEAST + "  highest_tile: 2", "such as {weight: 2}"),
        (LEAST + "  legal_move:", 'line 4: found duplicate key "legal_move"'),
        (LEAST + "  solved:", "is for the game sudoku"),
        (LEAST + "  mine: {function: 'os:nothing'}", "os has no function nothing"),
        (LEAST + "train: {stepz: 1}", "train.stepz: no such key. Did you mean steps?"),
        (LEAST + "train: {steps: true}", "train.steps: must be a number"),
        (LEAST + "train: {loss_type: gpro}", "train.loss_type"),
        (LEAST + "train: {beta: 0, trl: {beta: 1}}", "Keep one"),
        (LEAST + "train:\n\tsteps: 1", "not tabs"),
        ("game:\u00a02048\nrewards: {}", "plain space"),
        (LEAST + "data: {source: serch}", "Did you mean search?"),
        (LEAST + "data: {source: gone.jsonl}", "no such file"),
        (LEAST + "data: {train: 1000001}", "data.train"),
        (LEAST + "check: {legal_mvoe: {symmetric: true}}", "Did you mean legal_move?"),
        (LEAST + "check: {legal_move: {symetric: true}}", "Did you mean symmetric?"),
        (LEAST + "plugins: [gone.py]", "no such file"),
        (LEAST + "extends: mine.yaml", "extends itself"),
        (LEAST + "#" * 70_000, "limit of 65,536"),
        (LEAST + "seed: " + "[" * 5000, "limit of 20 levels"),
        (
            "a: &a [1, 1]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1 or str()}, ' * 9}]\n" for n in range(1, 12)),
            "limit of 10,000",
        ),
        (LEAST.replace("rewards", "reward"), "Did you mean rewards?"),
        ("game: 2048", "rewards: is required"),
        ("game: !!python/object/apply:os.getcwd []", "constructor"),
        ("", "key: value"),
    ],
    ids=lambda value: value[-30:],
)
def test_faults_name_their_place_and_cause(cli, tmp_path, text, message):
    written(tmp_path, text)
    result = cli("validate", "mine.yaml")
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("mine.yaml: ")
    assert message in result.err


def test_a_batch_that_groups_do_not_divide_is_refused_with_settings_that_work():
    overrides = ["train={per_device_train_batch_size: 1, gradient_accumulation_steps: 8, num_generations: 3}"]
    fixes = ["train.gradient_accumulation_steps=9", "train.num_generations=4"]
    with pytest.raises(UserError, match=" or ".join(fixes)):
        validate(load_recipe("density_max_whole", overrides))
    for fix in fixes:
        validate(load_recipe("density_max_whole", [*overrides, fix]))


def test_the_default_prompt_has_the_format_the_rules_and_the_board(tmp_path):
    lab = lab_of("renderer=text", source=written(tmp_path, LEAST))
    board = render(lab, View(lab.game.initial(0), 0))
    system, user = messages(lab, None, board)
    assert "<answer>" in system["content"]
    assert "up, down, left, right" in system["content"]
    assert user["content"] == f"{lab.game.rules}\n{board}\nWhat is the best move?"


def test_results_print_on_an_ascii_terminal():
    command = [sys.executable, "-m", "rewardlab", "validate", "smoke", "prompt.user=Où?"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert (done.returncode, rb"O\xf9?" in done.stdout) == (0, True)


def test_trls_settings_are_all_given_their_places_at_once():
    with pytest.raises(UserError) as refusal:
        load_recipe("smoke", ["learning_rate=1e-5", "lora_r=8", "train={epsilon: 0.3, max_steps: 5, nonsense: 1}"])
    assert str(refusal.value).splitlines()[1:] == [
        "  learning_rate: use train.learning_rate",
        "  lora_r: use model.lora.rank",
        "  train.epsilon: use train.trl.epsilon",
        "  train.max_steps: use train.steps",
        "  train.nonsense: no such key",
    ]


def test_deep_nesting_is_refused_in_our_words():
    with pytest.raises(UserError, match="nested more deeply than the limit of 20 levels"):
        load_recipe("smoke", ["name=" + "[" * 30 + "]" * 30])


def test_a_slip_names_the_keys_or_the_file_that_was_meant(cli, tmp_path):
    assert "Keys here: steps, " in cli("validate", "smoke", "train.warmup=20").err
    (tmp_path / "mine.yaml").write_text("extends: smoke")
    assert "Did you mean mine.yaml?" in cli("validate", "mine.yml").err
