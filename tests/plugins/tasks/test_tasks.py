import io
import json
import math
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from helpers import json_lines, logged_moves
from rewardlab import Lab, UserError
from rewardlab.adapters import easyr1, trl, verl
from rewardlab.api.replies import ReplyFormat, format_of
from rewardlab.boards import make_boards
from rewardlab.boards.accuracy import pass_at
from rewardlab.recipe import load_recipe
from rewardlab.recipe.prompts import View, messages, render
from rewardlab.rescoring import score_replies
from rewardlab.testing import check_recipe, make_turn, task_checks

SUMS = [{"prompt": f"{a} + {b} =", "answer": a + b, "topic": "sums"} for a in range(5) for b in range(4)]


def lab_for(path, *overrides, rewards=None, **options):
    recipe = {"task": {"use": "table", "path": path, **options}, "rewards": rewards or {"exact_match": None}}
    return Lab(recipe, overrides=overrides)


@pytest.fixture
def sums(tmp_path):
    json_lines(tmp_path / "sums.jsonl", SUMS)
    (tmp_path / "sums.yaml").write_text("task: {use: table, path: sums.jsonl}\nrewards: {exact_match: null}")
    return tmp_path / "sums.yaml"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"prompt": "a, é", "answer": "007"}\n\n{"prompt": "b", "answer": 1.50}\n'),
        ("a.csv", 'prompt,answer\n"a, é",007\nb,1.50\n'),
        ("a.CSV", "\ufeffprompt ; answer;\r\na, é;007;\r\n;;\r\nb; 1.50\r\n"),
        ("a.tsv", "\nanswer\tprompt\n007\ta, é\n1.50\tb"),
        ("a.csv", 'My problems\n\nPrompt,Answer\n"a, é",007\nb,1.50\n'),
        ("a.json", '[{"prompt": "a, é", "answer": "007"},\n {"prompt": "b", "answer": 1.50}]'),
        ("a.parquet", None),
    ],
)
def test_answers_stay_as_typed(tmp_path, name, text):
    if text:
        (tmp_path / name).write_bytes(text.encode())
    else:
        pq.write_table(pa.table({"prompt": ["a, é", "b"], "answer": ["007", "1.50"]}), tmp_path / name)
    problems = lab_for(tmp_path / name).game.problems
    assert [(problem.prompt, problem.answer) for problem in problems] == [("a, é", "007"), ("b", "1.50")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"question": "a", "answer": "1"}', "line 1: it has no column prompt. .* one of: question, answer"),
        ("a.jsonl", '{"prompt": "a", "answer": null}', "answer is empty in every row"),
        ("a.jsonl", '{"prompt": "a", "answer": "1"}\n{"prompt": 3, "answer": "1"}', "line 2: prompt must be"),
        ("a.csv", "prompt,answer\na,1\nb,1,000", "line 3: it has 3 cells"),
        ("a.csv", 'prompt,answer\na,1\n"b,1', "line 3: bad CSV"),
        ("a.csv", "prompt,answer", "no rows"),
        ("a.xlsx", "", "name a file that ends in"),
    ],
)
def test_bad_files_are_refused_by_row(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        lab_for(tmp_path / name)


def test_a_dataset_by_name_and_a_worked_solution(tmp_path):
    (tmp_path / "set").mkdir()
    json_lines(tmp_path / "set" / "test.jsonl", [{"prompt": "a", "answer": "First 3.\n#### 72"}])
    [problem] = lab_for(tmp_path / "set", split="test", answer_after="####").game.problems
    assert (problem.answer, problem.columns["answer"]) == ("72", "First 3.\n#### 72")


def test_a_worked_solution_gives_its_final_answer_unasked(tmp_path):
    solutions = {
        "3+5=<<3+5=8>>8\r\n#### 8\r\n": "8",
        "So $\\boxed{\\frac{1}{2}}$.": "\\frac{1}{2}",
        "#### A heading\nand a text": "#### A heading\nand a text",
        "####": "####",
    }
    path = json_lines(tmp_path / "a.jsonl", [{"prompt": f"p{n}", "answer": text} for n, text in enumerate(solutions)])
    assert [problem.answer for problem in lab_for(path).game.problems] == list(solutions.values())


@pytest.mark.parametrize(
    ("layout", "reply", "answer"),
    [
        ("{reasoning}\n#### {answer}", "Not #### 3.\n####  4 \nDone.", "4"),
        ("{reasoning}\n#### {answer}", "<answer>4</answer>", None),
        ("{reasoning} The answer is {answer}.", "The answer is 3.5.", "3.5"),
        ("<a>{reasoning}</a><SOLUTION>{answer}</SOLUTION>", "<a></a>\n<SOLUTION>\n4\n</SOLUTION> Done.", "4"),
        ("<a>{reasoning}</a><SOLUTION>{answer}</SOLUTION>", "<SOLUTION>4", None),
        ("{reasoning}\n{answer}", "Two and two.\n4\n", "4"),
        ("<answer>\\boxed{{answer}}</answer>", "<answer>So \\boxed{\\frac{1}{2}}.</answer>", "\\frac{1}{2}"),
        ("<reasoning>{reasoning}</reasoning>\n<answer>{answer}</answer>", "<answer>4</answer>", "4"),
    ],
)
def test_a_tasks_layout_is_asked_for_and_read(sums, layout, reply, answer):
    lab = Lab(sums, overrides=[f"reply.layout={layout}"])
    assert format_of(lab.game).action(reply) == answer
    assert lab.recipe.prompt.system.endswith(format_of(lab.game).write("(the answer alone)", "(your reasoning)"))
    assert (
        lab.evaluate(lambda problem, _: format_of(lab.game).write(problem.answer, "So."), greedy=True).players[
            "<lambda>"
        ]["accuracy"]
        == 1
    )
    assert "<answer></answer>" in Lab(lab.recipe.to_data() | {"reply": "tags"}).recipe.prompt.system


@pytest.mark.parametrize(
    ("name", "reply", "answer"),
    [
        ("tags", "<think><answer>1</answer></think><answer> Two </answer>", "Two"),
        ("tags", "<answer></answer>", None),
        ("boxed", "\\boxed{1} or rather \\boxed{\\frac{1}{\\{2}} so", "\\frac{1}{\\{2}"),
        ("boxed", "\\boxed{\\frac{1}{2}", None),
        ("whole", "<think>Hm.</think>\n 12 \n", "12"),
    ],
)
def test_reply_formats(name, reply, answer):
    assert ReplyFormat((), name).action(reply) == answer


def test_a_game_takes_another_format():
    lab = Lab("lookahead", overrides=["reply=boxed"])
    assert make_turn(lab.game, [[2, 2, 0, 0]] * 4, "So \\boxed{Left}").points == 16
    assert "\\boxed{}" in Lab({"game": 2048, "rewards": {"points": None}, "reply": "boxed"}).recipe.prompt.system


def test_chats_and_every_column_reach_a_trl_reward(tmp_path):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]
    path = json_lines(
        tmp_path / "a.jsonl",
        [{"prompt": chat, "answer": 3, "seed": "s", "tests": [1]}, {"prompt": "b", "answer": 4, "rare": 1}],
    )
    seen = {}

    def spy(prompts, completions, answer, tests, rare, seed):
        seen.update(prompts=prompts[0], answer=answer, tests=tests, rare=rare, seed=seed)
        return [0] * len(completions)

    recipe = lab_for(path, rewards={"spy": {"function": spy}}).recipe
    assert len(list(score_replies(recipe, json_lines(tmp_path / "r.jsonl", [{"prompt": chat, "completion": ""}])))) == 1
    assert seen == {"prompts": chat, "answer": [3], "tests": [[1]], "rare": [None], "seed": ["s"]}
    with pytest.raises(UserError, match="it needs `missing`, and the data has prompt, answer, seed, tests"):
        lab_for(path, rewards={"mine": {"function": lambda completions, missing: []}})


def test_the_split_takes_what_there_is_and_shares_no_prompt(tmp_path):
    path = json_lines(tmp_path / "twice.jsonl", SUMS * 2)
    boards = make_boards(lab_for(path))
    assert (len(boards.train), len(boards.test), len({s.state.prompt for s in boards.train + boards.test})) == (
        16,
        4,
        20,
    )
    assert make_boards(lab_for(path, "data.train=3")).test == boards.test != make_boards(lab_for(path, "seed=1")).test
    with pytest.raises(UserError, match=r"Set data\.train=16 or less"):
        make_boards(lab_for(path, "data.train=17"))


@pytest.mark.parametrize(
    "arguments",
    [
        ["rehearse"],
        ["play"],
        ["validate", "train.response=choice"],
        ["audit", "credit.horizon=2"],
        ["run", "data.source=own_play"],
    ],
)
def test_what_needs_listed_actions_refuses_in_one_line(cli, sums, arguments):
    result = cli(arguments[0], sums, *arguments[1:])
    assert (result.code, result.err.count("\n"), "is for games only" in result.err) == (2, 1, True)


def test_nothing_that_is_shown_of_a_task_speaks_of_games(cli, sums, tmp_path):
    (tmp_path / "players.py").write_text("def four(problem, seed):\n    return '4'")
    player = ["--player", "players.py:four"]
    commands = [["validate"], ["dataset", "--out", "data"], ["audit", *player], ["eval", *player]]
    results = [cli(command, sums, *arguments) for command, *arguments in commands]
    for command in ("audit", "eval"):
        (tmp_path / f"{command}.json").write_text(cli(command, sums, *player, "--json").out)
    results.append(cli("report", "audit.json", "eval.json"))
    page = (tmp_path / "report.html").read_text(encoding="utf-8").rpartition("</style>")[2]
    shown = "".join(each.out + each.err for each in results) + page
    assert {each.code for each in results} == {0}
    assert re.findall(r"\b(?:board|move|(?:il)?legal|follower|games?\b)\w*", shown.replace("_", " ")) == []

    (tmp_path / "shown.yaml").write_text(results[0].out)
    assert Lab("shown.yaml").recipe == Lab(sums).recipe


def test_rewards_stay_with_their_kind(cli, sums):
    assert "exact_match is for tasks, not 2048" in cli("validate", "smoke", "rewards.exact_match={}").err
    assert "highest_tile is for the game 2048, not tasks" in cli("validate", sums, "rewards.highest_tile={}").err


def test_accuracy_and_pass_at_k(sums):
    assert (pass_at(1, 1, 4), pass_at(2, 1, 4), pass_at(2, 3, 4)) == (0.25, 0.5, 1)

    def sometimes(problem, seed):
        return f"<answer>{problem.answer if seed % 4 == 0 else '?'}</answer>"

    result = Lab(sums).evaluate(sometimes, lambda problem, seed: problem.answer, samples=64)
    unsure, sure = result.players.values()
    assert (unsure["accuracy"], unsure["pass_at"]["64"], sure["accuracy"]) == (pytest.approx(0.25, abs=0.08), 1, 1)
    assert "pass@64" in result._repr_html_()


def test_checks_datasets_and_adapters(cli, sums, tmp_path):
    recipe = load_recipe(sums, ["rewards.strict_format={}"])
    assert [each for each in check_recipe(recipe) if each["failure"]] == []
    assert cli("dataset", sums, "--out", "out").code == 0
    row = json.loads((tmp_path / "out" / "test.jsonl").read_text().splitlines()[0])
    reply, truth = f"<answer>{row['state']['answer']}</answer>", row["ground_truth"]
    assert row["prompt"][-1] == {"role": "user", "content": row["state"]["prompt"]}
    assert verl.compute_score(str(sums), reply, truth)["score"] == 1
    assert (
        easyr1.compute_score([{"response": "<answer>x</answer>", "ground_truth": truth}], recipe=str(sums))[0][
            "overall"
        ]
        == 0
    )
    assert trl.reward_functions(recipe)[0]([reply], trl.dataset(recipe, "test")["ground_truth"][:1]) == [1]


@pytest.mark.slow
def test_the_checks_find_a_faulty_task_and_reward(sums):
    lab = Lab(sums, rewards={"parses": lambda turn: float(turn.action or 0)})
    assert [each["check"] for each in check_recipe(lab.recipe) if each["failure"]] == ["parses-finite"]
    strict = type("Strict", (type(lab.game.task),), {"score": lambda *_: 0.5})(path=sums.with_suffix(".jsonl"))
    assert [str(check) for check in task_checks(strict) if check.failure()] == ["Strict-stored_answers_are_right"]


def test_reasoning_gym():
    labs = [
        Lab(
            {"task": {"use": "reasoning_gym", "name": "gcd", "size": 20, "seed": seed}, "rewards": {"task_score": None}}
        )
        for seed in (0, 1)
    ]
    first, second = ({problem.prompt for problem in lab.game.problems} for lab in labs)
    assert len(first) == 20 and not first & second
    problem = labs[0].game.problems[3]
    assert labs[0].game.is_right(problem, str(math.gcd(*problem.columns["metadata"]["numbers"])))
    with pytest.raises(UserError, match="Did you mean gcd"):
        Lab({"task": {"use": "reasoning_gym", "name": "gdc"}, "rewards": {"task_score": None}})


def test_a_run_warns_if_the_rewards_read_another_layout(cli, sums, tiny, tmp_path):
    (tmp_path / "own.py").write_text(
        "def hashed(completions, answer, **_):\n"
        "    return [float(c[0]['content'].endswith(f'#### {a}')) for c, a in zip(completions, answer)]\n"
    )
    run = ["run", sums, f"model.name={tiny('llama')}", "rewards={hashed: {function: 'own.py:hashed'}}"]
    run.append("train={steps: 1, num_generations: 2, max_completion_length: 2}")
    assert "no term tells a right answer" in cli(*run).err
    told = cli(*run, "reply.layout={reasoning} #### {answer}")
    assert (told.code, "no term tells" in told.err) == (0, False)


def test_a_text_model_trains_and_its_folder_opens_elsewhere(cli, sums, tiny, tmp_path):
    overrides = [f"model={{name: {tiny('llama')}, dtype: float32}}", "reply=whole", "rewards.valid_action={}"]
    overrides += ["train={steps: 2, num_generations: 4, max_completion_length: 3, warmup: {steps: 2}}"]
    summary = json.loads(cli("run", sums, *overrides, "--out", "made", "--json").out)
    assert all(0 <= summary[stage]["accuracy"] <= 1 for stage in ("before", "after_warmup", "after", "blank"))
    moves = logged_moves(tmp_path / "made")
    assert [move["action"] for move in moves] == [move["completion"].strip() or None for move in moves]
    json_lines(tmp_path / "sums.jsonl", SUMS[::-1])
    assert "the contents of" in cli("run", sums, *overrides, "--out", "made", "--resume").err
    (tmp_path / "sums.jsonl").unlink()
    shutil.move(tmp_path / "made", tmp_path / "moved")
    assert "pass@4" in cli("eval", "moved").out
    assert [json.loads(line)["total"] for line in cli("score", "moved", "moved").out.splitlines()] == [
        move["total"] for move in moves
    ]
    assert cli("report", "moved").code == 0
    assert "held-out accuracy went from" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("stored", ["paths", "bytes"])
def test_problems_with_images(tiny, tmp_path, stored):
    images = []
    for shade in range(5):
        Image.new("L", (70, 50), 50 * shade).save(data := io.BytesIO(), "PNG")
        (tmp_path / f"{shade}.png").write_bytes(data.getvalue())
        images.append(f"{shade}.png" if stored == "paths" else {"bytes": data.getvalue(), "path": None})
    table = {"prompt": ["How light?"] * 5 + ["And none?"], "answer": list(range(6)), "picture": [*images, None]}
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    overrides = [f"model={{name: {tiny('smol')}, dtype: float32}}", "data.test=2", "prompt.system=null"]
    overrides += ["train={steps: 1, num_generations: 2, per_device_train_batch_size: 8, max_completion_length: 2}"]
    lab = lab_for(tmp_path / "a.parquet", *overrides, image="picture")
    shown, blank = (render(lab, View(lab.game.problems[2], 0, hidden)) for hidden in (False, True))
    assert (shown.getpixel((0, 0)), blank.getpixel((0, 0))) == ((100,) * 3, (255,) * 3)
    assert messages(lab, lab.game.problems[2], blank) == [
        {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "How light?"}]}
    ]
    assert lab.run(tmp_path / "run").after["accuracy_ci95"]
    assert len({move["state"] for move in logged_moves(tmp_path / "run")}) == 4
