"""How trainers call a reward function, read from the names of its parameters."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rewardlab.base.errors import UserError, did_you_mean
from rewardlab.scripts.script import Convention

Row = Mapping[str, Any]

# The names of the reply, the surest first. A function that takes one of the first list gets the whole batch.
BATCH_REPLIES = (
    *("completions", "reward_inputs", "solution_strs", "responses", "predicts", "predict_strs", "predictions", "preds"),
    *("queries", "replies", "generations", "model_outputs", "outputs", "texts", "completion_list"),
)
ONE_REPLY = (
    *("reward_input", "solution_str", "completion", "predict_str", "response", "response_str", "model_response"),
    *("model_output", "llm_output", "model_solution", "reply", "predict", "prediction", "pred", "predicted", "output"),
    *("generated_text", "generation", "model_answer", "given_answer", "action", "sample", "text", "content"),
)
ANSWERS = (
    *("ground_truth", "answer", "solution", "label", "target", "gold", "gt", "reference", "truth", "expected"),
    *("gold_answer", "golden_answer", "correct_answer", "expected_answer", "true_answer", "reference_answer"),
    *("final_answer", "gt_answer", "ground_truth_answer", "expected_output", "gt_str", "ref"),
)
PROMPTS = ("prompt", "question", "query", "problem", "prompt_str", "instruction")
FROM_TRL = ("completion_ids", "trainer_state", "log_extra", "log_metric", "environments")
FROM_VERL: dict[str, Any] = {"num_turns": None, "rollout_reward_scores": {}}  # It adds these to `extra_info`.
DROPPED = "dropped_columns"  # What a script has removed from a row. No reward is given it.
FOR_GAMES = ("state", "seed", "ground_truth")
BOARD = re.compile(r"((initial|current|game|start)_)?(state|board|grid)s?")  # In a game, these get the `state`.
TOKENS = ("completion_ids", "completions_ids", "response_token_ids", "tokenized_prediction")
WHOLE_ROW = ("extra_info", "info", "metadata", "row", "example", "item", "entry", "sample", "task_info", "data")
# How a prompt ends in the graders that look for the reply inside the whole text.
_TURN_MARKS = (
    "<|im_start|>assistant",
    "<\uff5cAssistant\uff5c>",
    "<|start_header_id|>assistant<|end_header_id|>",
    "Assistant:",
)


@dataclass(frozen=True)
class Problems:
    """What is needed of a task to call a function on it.

    `answer` is the column of the answers, or a path such as `a.b`.
    """

    columns: Collection[str] = ()
    answer: str | None = None
    have_answers: bool = False
    are_chats: bool = False
    first_prompt: str = ""
    first_row: Row = field(default_factory=dict)
    prompts_as_stored: bool = False
    image: str | None = None
    image_of: Callable[[int], Any] = lambda number: None
    chat_of: Callable[[int], list[Any]] = lambda number: []


@dataclass(frozen=True)
class Settings:
    """The keys of a `function:` term that say how it is called. None lets the function's code decide."""

    convention: Convention | None = None
    conversational: bool | None = None
    with_prompt: bool | None = None
    final_answer: bool | None = None
    columns: Mapping[str, str] = field(default_factory=dict)


def checked_options(function: Callable[..., Any], options: Row) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    for name in options.keys() - parameters.keys():
        # A function that reads its options from **kwargs names none, so only a near miss is surely a slip.
        hint = did_you_mean(name, [*parameters, *vars(Settings()), "weight"])
        if hint or not takes_any:
            raise UserError(f"{name}: no such option.{hint}")
    return dict(options)


def reply_parameter(names: Sequence[str]) -> str | None:
    return next(
        (name for name in (*BATCH_REPLIES[:3], *ONE_REPLY[:3], *BATCH_REPLIES, *ONE_REPLY) if name in names), None
    )


def singular(name: str) -> str:
    return re.sub(r"(?<=[a-z])(ies|s|_list)$", lambda end: "y" if end[0] == "ies" else "", name)


def turn_marks(code: str) -> list[str]:
    """List the marks of a model's turn, such as `Assistant:`, that stand in the code as whole strings."""
    return [mark for mark in _TURN_MARKS if re.search(rf"""["']{re.escape(mark)}(\\n| )*["']""", code)]


def keywords_read(code: str) -> list[str]:
    return re.findall(r"""kw\w*(?:\[|\.get\(|\.pop\()\s*["'](\w+)["']""", code)


def decided(settings: Settings, reply: str, code: str, script: str, problems: Problems | None) -> Settings:
    """Fill in the settings that the user left open, by reading the function's code.

    `reply` is its parameter for the reply.
    """
    stored = problems.first_row.get(problems.answer) if problems and problems.answer else None
    # The script cuts GSM8K's worked solutions down as it loads its data, so its functions never see them whole.
    script_cuts = isinstance(stored, str) and "####" in stored and "####" in script and "####" not in code
    found = {
        "conversational": _takes_messages(reply, code, script, problems),
        "with_prompt": _expects_the_prompt(reply, code, problems),
        "final_answer": script_cuts or None,
    }
    open_keys: dict[str, Any] = {key: value for key, value in found.items() if getattr(settings, key) is None}
    return replace(settings, **open_keys)


def _takes_messages(reply: str, code: str, script: str, problems: Problems | None) -> bool:
    # A server's answer has a `content` too.
    reads_content = re.search(r"""(?<!["']message["']\])(\[|\.get\()\s*["'](content|tool_calls)["']""", code)
    if reply != "completions":
        return bool(
            reads_content and re.search(rf"\b{reply}\[(0|-1)\]\s*(\[|\.get\()|for \w+ in (reversed\()?{reply}\b", code)
        )
    # TRL passes messages if the prompts are chats, unless the script has made those into text.
    is_chat = problems is None or problems.are_chats
    return bool(reads_content) or (is_chat and "apply_chat_template" not in script)


def _expects_the_prompt(reply: str, code: str, problems: Problems | None) -> bool:
    """Tell whether a function wants the prompt and the reply as one text, as those for OpenRLHF and early verl do."""
    if reply in ("queries", "completions"):
        return reply == "queries"
    tags = set(re.findall(r"(<\w+>)\(\.[*+]\?\)", code))
    has_example = problems is not None and any(tag in problems.first_prompt for tag in tags)
    skips_one = re.search(r"if len\(\w+\) (<= 1|< 2):\s+return", code)
    return bool(turn_marks(code) or (has_example and skips_one))
