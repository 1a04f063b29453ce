"""Build the keyword arguments that TRL passes to a reward function, with stand-ins when there is no trainer."""

import json
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from rewardlab.api.turn import Turn
from rewardlab.base.errors import UserError
from rewardlab.recipe import BaseLab
from rewardlab.recipe.prompts import text_messages


def trl_arguments(
    lab: BaseLab, term: int, turns: Sequence[Turn[Any]], tokens: Sequence[Sequence[int]] | None
) -> dict[str, Any]:
    """Build the keywords that TRL would pass to a reward function for these turns."""
    first, replies = turns[0], [turn.completion for turn in turns]
    conversational = lab.rewards[term].conversational
    prompts = {(id(turn.before), turn.seed): turn for turn in turns}
    columns = {key: _columns(lab, turn, conversational) for key, turn in prompts.items()}
    rows = [columns[id(turn.before), turn.seed] for turn in turns]
    names = dict.fromkeys(name for row in columns.values() for name in row)
    toolbox = lab.domain.toolbox
    environments = {"environments": [turn.environment for turn in turns]} if toolbox and toolbox.factory else {}
    return {name: [row.get(name) for row in rows] for name in names} | {
        **environments,
        "completions": [turn.messages for turn in turns] if conversational else replies,
        "completion_ids": tokens or _TokensOnUse(lab.recipe.model.name, replies),
        "trainer_state": _trainer_state(lab, first.progress),
        "log_extra": _ignore,
        "log_metric": _ignore,
    }


def _columns(lab: BaseLab, turn: Turn[Any], conversational: bool) -> dict[str, Any]:
    chat, state = text_messages(lab, turn.before), lab.domain.encode(turn.before)
    ours = {"state": state, "seed": turn.seed, "ground_truth": ground_truth(state, turn.seed)}
    own = dict(lab.domain.columns_of(turn.before))
    return ours | own | {"prompts": chat if conversational else "\n".join(message["content"] for message in chat)}


def _trainer_state(lab: BaseLab, progress: float) -> SimpleNamespace:
    """Imitate Transformers' `TrainerState`, whose import takes seconds. The whole run counts as one epoch."""
    train = lab.recipe.train
    return SimpleNamespace(
        global_step=round(progress * (train.steps - 1)),
        max_steps=train.steps,
        epoch=progress,
        num_train_epochs=1,
        train_batch_size=train.batch_size,
        log_history=[],
        stateful_callbacks={},
        is_hyper_param_search=False,
        **dict.fromkeys(("logging_steps", "eval_steps", "save_steps"), 1),
        **dict.fromkeys(("num_input_tokens_seen", "total_flos"), 0),
        **dict.fromkeys(("is_local_process_zero", "is_world_process_zero"), True),
        **dict.fromkeys(("best_metric", "best_global_step", "best_model_checkpoint", "trial_name", "trial_params")),
    )


def likely_cause(lab: BaseLab, term: int, state: Any, error: BaseException) -> str:
    """Return a hint to add to a function's error, if the error may come from the way in which it was called."""
    if not isinstance(error, TypeError | AttributeError):
        return ""
    if "'list'" in str(error) and lab.rewards[term].conversational:
        return " (if it takes completions as strings, give it `conversational: false`)"
    if "NoneType" in str(error) and getattr(state, "id", 0) is None:
        return " (this problem is not one of the task's, so every column but `answer` is None)"
    return ""


def ground_truth(encoded_state: Any, seed: int) -> str:
    """Encode a state and its seed as the one string that other trainers pass to a reward as `ground_truth`."""
    return json.dumps({"state": encoded_state, "seed": seed})


class _TokensOnUse(Sequence[list[int]]):
    """The replies' tokens. The tokenizer is loaded only if a function reads them."""

    def __init__(self, model: str, replies: list[str]) -> None:
        self._model, self._replies = model, replies

    def __len__(self) -> int:
        return len(self._replies)

    def __getitem__(self, index: Any) -> Any:
        return self._tokens[index]

    @cached_property
    def _tokens(self) -> list[list[int]]:
        return [_tokenizer(self._model).encode(reply, add_special_tokens=False).ids for reply in self._replies]


@cache
def _tokenizer(model: str) -> Any:
    from tokenizers import Tokenizer  # Not through Transformers, which would load torch.

    try:
        local = Path(model, "tokenizer.json")
        return Tokenizer.from_file(str(local)) if local.parent.is_dir() else Tokenizer.from_pretrained(model)
    except Exception as error:
        raise UserError(f"completion_ids needs the tokenizer.json of {model}, which did not load: {error}") from None


def _ignore(*_: object, **__: object) -> None:
    """Do nothing, in the place of TRL's logging functions."""
