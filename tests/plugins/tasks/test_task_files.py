"""Datasets as people store them."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from helpers import json_lines
from rewardlab import Lab, UserError
from rewardlab.api.answers.stored import right_answers
from rewardlab.boards import make_boards
from rewardlab.recipe.stored import store_recipe


def lab_for(path, **options):
    return Lab({"task": {"use": "table", "path": path, **options}, "rewards": {"exact_match": None}})


def pairs(path, **options):
    return [(problem.text, problem.answer) for problem in lab_for(path, **options).problem_set.problems]


@pytest.mark.parametrize(
    ("stored", "right"),
    [
        ("<think>So.</think><answer> 3 </answer>", ["3"]),
        ("<answer>\\boxed{3}</answer>", ["3"]),
        ("So 1,080.\n#### 1,080", ["1,080", "1080"]),
        ("#..#.#\n#.####.#", ["#..#.#\n#.####.#"]),
        ("####.#", ["####.#"]),
        (["Paris", "paris", "Paris"], ["Paris", "paris"]),
        ({"target": ["a", "b"]}, ["a", "b"]),
        ({"text": ["a"], "answer_start": [4]}, ["a"]),
        ({"value": "a", "aliases": ["b"], "normalized_value": "c"}, ["a", "b"]),
        ({"target": 2, "numbers": [2, 3]}, ['{"target": 2, "numbers": [2, 3]}']),
        ([20, 30, 120, 140], ["[20, 30, 120, 140]"]),
        ([{"role": "user", "content": "?"}, {"role": "assistant", "content": "#### 5"}], ["5"]),
        *[(18.0, ["18"]), (float(np.float32(0.1)), ["0.1"]), (0.123456789012, ["0.123456789012"]), (b"1", ["1"])],
        *[(True, ["true"]), (0, ["0"]), (float("nan"), []), (None, []), (" ", []), ([], [])],
    ],
)
def test_stored_answers(stored, right):
    assert list(right_answers(stored)) == right


def test_a_list_is_what_the_recipe_says():
    assert (right_answers(["a", "b"], lists="whole"), right_answers([1, 2], lists="any")) == (
        ('["a", "b"]',),
        ("1", "2"),
    )


def test_a_nested_answer_and_an_absent_one(tmp_path, capsys):
    rows = [
        {"prompt": "a", "reward_model": {"ground_truth": "1"}},
        {"prompt": "b", "reward_model": {"ground_truth": None}},
    ]
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "a.parquet")
    assert pairs(path, answer="reward_model.ground_truth") == [("a", "1"), ("b", None)]
    assert "row 2: reward_model.ground_truth is empty" in capsys.readouterr().err
    with pytest.raises(UserError, match=r"Did you mean reward_model\.ground_truth"):
        pairs(path, answer="reward_model.truth")


def test_class_labels_and_saved_datasets(tmp_path):
    import datasets

    data = datasets.Dataset.from_dict({"prompt": ["a"], "answer": [1]})
    data = data.cast_column("answer", datasets.ClassLabel(names=["A", "B"]))
    data.save_to_disk(tmp_path / "one")
    datasets.DatasetDict(train=data).save_to_disk(tmp_path / "splits")
    data.to_parquet(tmp_path / "files" / "train.parquet")
    for name in ("one", "splits", "files/train.parquet", "files"):
        [problem] = lab_for(tmp_path / name).problem_set.problems
        assert (problem.answer, problem.columns["answer"]) == ("B", 1)
    with pytest.raises(UserError, match="no split test"):
        lab_for(tmp_path / "splits", split="test")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", '"prompt", "answer"\n"Q, R", "2"\n'),
        ("a.csv", 'prompt,answer\n"Q, R",2\nprompt,answer\n'),
        ("a.csv", 'prompt,answer\n"[{""role"": ""user"", ""content"": ""Q, R""}]",2\n'),
        ("a.jsonl", '[\n{"prompt": "Q, R", "answer": 2}\n]'),
        ("a.json", '{"version": 1,\n "data": [{"prompt": "Q, R", "answer": 2}]}'),
        ("a.json", '{"prompt": [{"from": "human", "value": "Q, R"}], "answer": 2}'),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert pairs(tmp_path / name) == [("Q, R", "2")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", 'prompt\tanswer\n"a\t1\nb\t2\nc"\t3\n', "line 4: two stray quotes join the 3 rows"),
        ("a.csv", "```csv\nprompt,answer\na,1\n```\n", "line 1: ``` is a Markdown code fence"),
        ("a.jsonl", '```json\n{"prompt": "a", "answer": 1}\n```\n', "line 1: ``` is a Markdown code fence"),
        ("a.csv", "| prompt | answer |\n|---|---|\n| a | 1 |\n", "a Markdown table"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_refusals_name_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        pairs(tmp_path / name)


@pytest.mark.parametrize(
    ("row", "prompt", "answer"),
    [
        ({"Question": "Q", "Final Answer": "1"}, "Q", "1"),
        ({"instruction": "Add.", "input": "1 2", "output": "3"}, "Add.\n\n1 2", "3"),
        (
            {"question": "Q", "choices": {"text": ["x", "y"], "label": ["A", "B"]}, "answerKey": "B"},
            "Q\n\nA. x\nB. y",
            "B",
        ),
        ({"problem": "Q", "solution": "So \\boxed{2}.", "answer": "2.0"}, "Q", "2.0"),
        ({"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "4"}]}, "Q", "4"),
        ({"query": "Q", "source": "web"}, "Q", None),
    ],
)
def test_the_usual_columns_are_recognised(row, prompt, answer):
    [problem] = Lab.from_functions(lambda response: 0, [row]).problem_set.problems
    assert (problem.text, problem.answer) == (prompt, answer)


def test_the_column_that_a_function_reads_is_the_answer():
    rows = [{"prompt": "Q", "answer": "prose", "gold_sql": "SELECT 1"}]
    assert Lab.from_functions(lambda completions, gold_sql: [], rows).problem_set.problems[0].answer == "SELECT 1"
    with pytest.raises(UserError, match=r"Set task\.prompt to one of: nums, target"):
        Lab.from_functions(lambda response: 0, [{"nums": [1], "target": 1}])


def test_rows_that_share_a_prompt_are_not_lost_in_silence(tmp_path, capsys):
    path = json_lines(tmp_path / "a.jsonl", [{"prompt": f"p{n % 3}", "input": n, "answer": n} for n in range(300)])
    assert len(make_boards(lab_for(path)).train) == 240
    assert "columns input, answer" in capsys.readouterr().err
    path = json_lines(tmp_path / "b.jsonl", [{"prompt": f"p{n % 3}", "input": n, "answer": 1} for n in range(300)])
    assert len(make_boards(lab_for(path)).train) == 2
    assert "297 of 300" in capsys.readouterr().err


def test_no_copy_of_a_held_out_problem_is_trained_on(tmp_path):
    for n in range(20):
        Image.new("L", (4, 4), n % 10).save(tmp_path / f"{n}.png")
    rows = [{"prompt": "Shade?" + "\n" * (n // 10), "answer": n % 10, "image": f"{n}.png"} for n in range(20)]
    boards = make_boards(lab_for(json_lines(tmp_path / "a.jsonl", rows), image="image"))
    assert sorted(json.loads(each.state.answer) for each in boards.train + boards.test) == list(range(10))


def test_a_stored_recipe_keeps_its_images_or_says_what_it_needs(tmp_path, capsys):
    (tmp_path / "data/pictures").mkdir(parents=True)
    Image.new("L", (4, 4), 7).save(picture := tmp_path / "data/pictures/a.png")
    for name, path in (("near", "pictures/a.png"), ("far", str(picture))):
        rows = json_lines(tmp_path / "data/a.jsonl", [{"prompt": "Shade?", "answer": 7, "image": path}])
        (tmp_path / name).mkdir()
        store_recipe(lab_for(rows, image="image").recipe, tmp_path / name)
        assert ("task.images=FOLDER" in capsys.readouterr().err) == (name == "far")
    (tmp_path / "data").rename(tmp_path / "moved")
    for lab in (Lab(tmp_path / "near"), Lab(tmp_path / "far", overrides=[f"task.images={tmp_path}/moved/pictures"])):
        assert lab.problem_set.task.image(lab.problem_set.problems[0]).getpixel((0, 0)) == 7


def test_half_a_character_and_an_unknown_task_are_named(cli, tmp_path):
    json_lines(tmp_path / "a.jsonl", [{"prompt": text, "answer": 1} for text in ("a", "b", "c \ud83d")])
    (tmp_path / "a.yaml").write_text("task: {use: table, path: a.jsonl}\nrewards: {exact_match: null}")
    assert "row 3 has half a character" in cli("dataset", "a.yaml", "--for", "verl", "--out", "out").err
    assert "{use: table, path: a.jsonl}" in cli("validate", "a.yaml", "task=a.jsonl").err


EUROPEAN = "prompt;answer\nHalf of 7?;3,5\nAnd this?;1.080,5\nAn eighth of 9?;1,125\nTwice 540?;1.080\nAnd 2?;2\n"


def test_decimal_commas_are_refused_by_name_or_read_rightly(write):
    recipe = {"task": {"use": "table", "path": write("a.csv", EUROPEAN)}, "rewards": {"number_match": None}}
    with pytest.raises(UserError, match=r"decimal commas, as in 3,5.*task\.decimal_comma=true"):
        Lab(recipe)
    problems = Lab(recipe, overrides=["task.decimal_comma=true"]).domain.problems
    assert [each.answers for each in problems] == [("3.5",), ("1080.5",), ("1.125",), ("1080",), ("2",)]
    assert Lab(recipe, overrides=["task.decimal_comma=false"]).domain.problems[0].answer == "3,5"


@pytest.mark.parametrize(("column", "kept"), [("secret", 5), ("id", 2)])
def test_rows_that_differ_in_a_column_that_a_reward_reads_are_all_kept(write, cli, column, kept):
    rows = [{"prompt": "Guess my word.", "secret": "-", column: word} for word in "abcde"]
    json_lines(Path("a.jsonl"), rows + [{"prompt": "And mine.", "secret": "f"}] * (column == "id"))
    write("r.py", "def f(completions, secret, **kwargs): return [float(a == b) for a, b in zip(completions, secret)]")
    write("r.yaml", "task: {use: table, path: a.jsonl, answer: null}\nrewards: {f: {function: 'r.py:f'}}")
    assert cli("dataset", "r.yaml", "--out", "out").code == 0
    assert sum(len(file.read_text().splitlines()) for file in Path("out").glob("*.jsonl")) == kept
