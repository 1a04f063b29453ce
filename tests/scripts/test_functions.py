"""Reward functions in each trainer's convention."""

import asyncio
import json
import re
import shutil
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

from helpers import PAIR, json_lines, lab_of, logged_moves, paid
from rewardlab import Lab, UserError
from rewardlab.recipe import load_recipe
from rewardlab.recipe.sources import written_out
from rewardlab.recipe.stored import store_recipe
from rewardlab.scoring import Group, score

ROWS = [{"question": "2 + 2?", "answer": "4", "level": 1}, {"question": "3 + 4?", "answer": "7", "level": 2}]
CHATS = [{"prompt": [{"role": "user", "content": row["question"]}], "answer": row["answer"]} for row in ROWS]
VERL = [
    {
        "prompt": row["prompt"],
        "data_source": "sums",
        "reward_model": {"ground_truth": row["answer"]},
        "extra_info": {"n": 1},
    }
    for row in CHATS
]


def totals(lab, replies=("4", "7")):
    """What each reply earns on each problem."""
    groups = [Group(problem, 0, replies) for problem in lab.problem_set.problems]
    return [total for _, _, total in score(lab, groups).plain(lab.labels)]


def trl_strings(prompts, completions, answer, **kwargs):
    assert prompts[0].endswith("?") and {"level", "trainer_state", "completion_ids"} <= kwargs.keys()
    assert "ground_truth" not in kwargs
    return [float(reply == truth) for reply, truth in zip(completions, answer, strict=True)]


def trl_messages(completions, solution, **kwargs):
    return np.array([reply[0]["content"] == truth for reply, truth in zip(completions, solution, strict=True)], float)


def trl_keywords(completions, **kwargs):
    return [reply == truth for reply, truth in zip(completions, kwargs.get("ground_truth"), strict=True)]


async def trl_async(completions, answer, **kwargs):
    await asyncio.sleep(0)
    return [float(reply == truth) for reply, truth in zip(completions, answer, strict=True)]


def verl_whole(data_source, solution_str, ground_truth, extra_info=None):
    return {"acc": 0.5, "score": float(solution_str == ground_truth), "pred": solution_str}


def verl_grader(solution_str, ground_truth, method="strict", format_score=0.0):
    return 1 if solution_str == ground_truth else format_score


def verl_batch(data_sources, solution_strs, ground_truths, extra_infos):
    return [{"score": reply == truth} for reply, truth in zip(solution_strs, ground_truths, strict=True)]


def easyr1_one(reward_input, format_weight=0.1):
    return {"format": 1.0, "overall": float(reward_input["response"] == reward_input["ground_truth"])}


def easyr1_batch(reward_inputs):
    return [{"overall": float(each["response"] == each["ground_truth"])} for each in reward_inputs]


def plain_pair(a, b, /):
    return a == b, "why"


def answer_first(gold, response):
    return float(gold == "4" == response or gold == "7" == response)


async def plain_async(answer, ground_truth):
    return float(answer == ground_truth)


def with_details(responses, labels):
    return [float(reply == truth) for reply, truth in zip(responses, labels, strict=True)], {"seconds": 1}


@dataclass
class Verdict:
    score: float
    reasoning: str = ""


class Grader:
    def __call__(self, prediction, label, query=None):
        return Verdict(float(prediction == label and query.endswith("?")))


def make_grader(pay=1.0):
    def grade(completions, answer, **kwargs):
        return [pay * (reply == truth) for reply, truth in zip(completions, answer, strict=True)]

    return grade


@pytest.mark.parametrize(
    "function",
    [
        *(trl_strings, trl_messages, trl_keywords, trl_async, verl_whole, verl_grader, verl_batch, easyr1_one),
        *(easyr1_batch, plain_pair, answer_first, with_details, Grader, Grader(), make_grader, make_grader()),
        *(partial(verl_grader, method="flexible"), lambda response, answer: ({"parsed": True}, response == answer)),
    ],
)
def test_each_convention(function):
    assert totals(Lab.from_functions(function, ROWS)) == [1, 0, 0, 1]


@pytest.mark.parametrize("function", [verl_whole, verl_batch, easyr1_batch, trl_messages, plain_async])
def test_verls_layout(function):
    lab = Lab.from_functions([function], VERL)
    assert (totals(lab), lab.recipe.prompt.system) == ([1, 0, 0, 1], None)


def test_options_and_weights():
    overrides = ["rewards.make_grader.pay=3", "rewards.verl_grader.format_score='0.5'"]
    assert totals(Lab.from_functions([make_grader, verl_grader], ROWS, [1, 2], overrides=overrides)) == [5, 1, 1, 5]
    with pytest.raises(UserError, match=r"format_scor: no such option. Did you mean format_score"):
        Lab.from_functions([verl_grader], ROWS, overrides=["rewards.verl_grader.format_scor=1"])
    with pytest.raises(UserError, match="there are 2 for 1 functions"):
        Lab.from_functions([verl_grader], ROWS, [1, 2])


def test_completions_follow_the_prompts_unless_told():
    def is_chat(completions, **kwargs):
        return [isinstance(reply, list) for reply in completions]

    told = ["rewards.is_chat.conversational=false"]
    labs = [
        Lab.from_functions(is_chat, rows, overrides=keys) for rows, keys in ((ROWS, []), (CHATS, []), (CHATS, told))
    ]
    assert [totals(lab)[0] for lab in labs] == [0, 1, 0]


def test_a_grader_that_looks_for_the_prompts_end_gets_the_prompt():
    def compute_score(solution_str, ground_truth):
        prompt, _, reply = solution_str.partition("<|im_start|>assistant")
        return float("+" in prompt and reply.strip() == ground_truth)

    assert totals(Lab.from_functions(compute_score, VERL)) == [1, 0, 0, 1]
    assert (
        totals(Lab.from_functions(compute_score, VERL, overrides=["rewards.compute_score.with_prompt=false"]))
        == [0] * 4
    )


def test_a_structured_truth_arrives_as_stored():
    rows = [{"prompt": "Who?", "reward_model": {"ground_truth": {"target": ["4", "four"]}}}]
    lab = Lab.from_functions(lambda solution_str, ground_truth: solution_str in ground_truth["target"], rows)
    assert (totals(lab), lab.problem_set.problems[0].answers) == ([1, 0], ("4", "four"))


def test_nan_and_none_do_not_apply():
    assert totals(Lab.from_functions(lambda response: None if response == "4" else float("nan"), ROWS)) == [None] * 4


def test_a_missing_column_is_the_users_to_name():
    def named(completions, tests, **kwargs):
        return tests

    def looked_up(completions, **kwargs):
        return kwargs["tests"]

    with pytest.raises(UserError, match=r"needs `tests`, and the data has question, answer, level.*columns\.tests"):
        Lab.from_functions(named, ROWS)
    with pytest.raises(UserError, match="needs `tests`"):
        totals(Lab.from_functions(looked_up, ROWS))
    assert totals(Lab.from_functions(named, ROWS, overrides=["rewards.named.columns.tests=level"])) == [1, 1, 2, 2]


def test_data_in_memory():
    import datasets

    dataset = datasets.Dataset.from_list(ROWS)
    for data in (dataset, dataset.to_pandas(), dataset.to_dict(), datasets.DatasetDict(train=dataset), iter(ROWS)):
        assert totals(Lab.from_functions(verl_grader, data)) == [1, 0, 0, 1]


def test_a_function_scores_a_game(tmp_path):
    (tmp_path / "mine.py").write_text("def size(response, state):\n    return len(response) + state[0][2]\n")
    assert paid(lab_of(f"rewards={{size: {{function: '{tmp_path}/mine.py:size'}}}}"), "ab") == [([2 + PAIR[0][2]], 6)]


def test_a_plugins_option_cannot_have_the_name_of_a_terms_key():
    def plugin(turn, *, group: str = "a"):
        return len(group)

    with pytest.raises(UserError, match="its option group is a key of recipes"):
        Lab("density_max_whole", rewards={"mine": plugin})


def test_a_function_in_memory_is_stored_with_a_run(tmp_path):
    (folder := tmp_path / "run").mkdir()
    store_recipe(written_out(Lab.from_functions([verl_grader, make_grader], ROWS).recipe, tmp_path), folder)
    assert totals(Lab(shutil.move(folder, tmp_path / "moved"))) == [2, 0, 0, 2]


def test_the_commands(cli, tmp_path):
    (tmp_path / "grade.py").write_text("def exact(response, answer, pay=1):\n    return pay * (response == answer)\n")
    json_lines(tmp_path / "rows.jsonl", [{"problem": f"{n} + 1?", "gold": n + 1, "hint": n} for n in range(9)])
    result = cli("audit", "grade.py:exact", "--data", "rows.jsonl", "--json")
    assert (result.code, len(json.loads(result.out))) == (0, 1)
    assert "task.prompt=problem task.answer=gold" in result.err
    assert "--data FILE" in cli("audit", "grade.py").err

    init = ["init", "grade.py", "task.answer=hint", "rewards.exact.pay=2", "--data", "rows.jsonl", "--out", "in/a.yaml"]
    assert (cli(*init).code, cli(*init).code) == (0, 2)
    assert "function: ../grade.py:exact" in (tmp_path / "in/a.yaml").read_text()
    recipe = load_recipe(tmp_path / "in/a.yaml")
    assert (recipe.task.options["answer"], recipe.rewards["exact"].options["pay"]) == ("hint", 2)
    assert load_recipe(recipe.to_data()) == recipe


def test_a_grader_that_skips_the_prompts_example_gets_the_prompt():
    def compute_score(solution_str, ground_truth):
        found = re.findall("<answer>(.*?)</answer>", solution_str)
        if len(found) <= 1:
            return 0
        return found[-1] == ground_truth

    rows = [{"prompt": "Reply as in <answer>1</answer>. 2 + 2?", "answer": "4"}]
    assert totals(Lab.from_functions(compute_score, rows), ["<answer>4</answer>", "4"]) == [1, 0]


def test_a_function_cannot_change_the_data():
    rows = [{"prompt": "Which?", "ground_truth": {"left": [1, 2], "kind": "a"}}]
    assert totals(Lab.from_functions(lambda response, ground_truth: ground_truth["left"].pop(), rows)) == [2, 2]


def test_the_whole_row_and_the_models_answer():
    assert totals(Lab.from_functions(lambda item, answer: item["answer"] == answer, ROWS)) == [1, 0, 0, 1]
    assert totals(Lab.from_functions(lambda response, target=24: target, ROWS)) == [24] * 4


@pytest.mark.slow
def test_a_model_trains_on_functions(tiny, tmp_path):
    rows = [{"question": f"{n} + 1?", "answer": n + 1} for n in range(10)]
    (tmp_path / "train.py").write_text("import absent\ndef size(solution_str, ground_truth): return len(solution_str)")
    settings = [f"model={{name: {tiny('llama')}, dtype: float32}}"]
    settings += ["train={steps: 1, num_generations: 2, max_completion_length: 3, warmup: {steps: 0}}"]
    Lab.from_functions([f"{tmp_path}/train.py:size", verl_grader], rows, overrides=settings).run(tmp_path / "run")
    (tmp_path / "train.py").unlink()
    moves = logged_moves(tmp_path / "run")
    assert [json.loads(move["rewards"])["size"] for move in moves] == [len(move["completion"]) for move in moves] != []
    assert totals(Lab(tmp_path / "run"), ["1"])[:2] == [2, 1]


def test_easyr1_trains_on_overall_and_verl_on_score():
    def for_easyr1(reward_input):
        return {"score": 1, "overall": 2}

    def for_verl(solution_str, ground_truth):
        return {"score": 1, "overall": 2}

    lab = Lab.from_functions([for_easyr1, for_verl], [{"prompt": "What is 1?", "answer": 1}])
    assert score(lab, [Group(lab.domain.problems[0], 0, ["1"])]).raw.tolist() == [[2, 1]]
