"""Find the layout of reply that a recipe's rewards pay best, so that the replies that we write are not penalised."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from rewardlab.api.replies import LAYOUTS, ReplyFormat, format_of
from rewardlab.base.errors import PluginError, excerpt
from rewardlab.base.terminal import note
from rewardlab.recipe import BaseLab, build
from rewardlab.rollout.dependence import trial_states
from rewardlab.scoring import Group, flat, raw_of_trials
from rewardlab.scoring.advantages import Floats

BOARDS, ACTIONS_A_BOARD = 12, 4
_THOUGHT = "I looked at this carefully and compared the options.{reasoning}"
LONG_THOUGHT = (
    "First, I read all that is given and note what is asked. Second, I work through each option in turn, and keep what "
    "follows from it. Next, I compare those results with each other, and rule out the ones that do not fit. Finally, I "
    "check my work once more from the start, as a small slip would change the outcome, and then I choose."
)
SHAPES = (
    LAYOUTS["tags"],
    "<think>{reasoning}</think>\n<answer>{answer}</answer>",
    "<think>{reasoning}</think> <answer>{answer}</answer>",
    "<think>\n{reasoning}\n</think>\n<answer>{answer}</answer>",
    "<think>\n{reasoning}\n</think>\n<answer>\n{answer}\n</answer>",
    "<think>\n{reasoning}\n</think>\n<answer>\n{answer}\n</answer>\n",
    LAYOUTS["boxed"],
    "<think>\n{reasoning}\n</think>\n<answer>\n\\boxed{{answer}}\n</answer>",
    "<think>{reasoning}</think><answer>\\boxed{{answer}}</answer>",
    "<think>{reasoning}</think>\n\\boxed{{answer}}",
    "<reasoning>\n{reasoning}\n</reasoning>\n<answer>\n{answer}\n</answer>\n",
    "<start_working_out>{reasoning}<end_working_out><SOLUTION>{answer}</SOLUTION>",
    "{reasoning}\n#### {answer}",
    "{reasoning}\nThe answer is {answer}",
    "{reasoning}\nFinal Answer: {answer}",
    "<think>{reasoning}</think>\n{answer}",
    "{answer}",
)


def candidates(own: ReplyFormat) -> list[ReplyFormat]:
    """List the reply formats to try: the recipe's own, and then common others.

    If the recipe gives a layout, list only that.
    """
    if own.layout:
        return [own]
    layouts = [
        shape.replace("{reasoning}", thought)
        for thought in ("{reasoning}", _THOUGHT, LONG_THOUGHT + "{reasoning}")
        for shape in SHAPES
    ]
    others = [replace(own, layout=layout) for layout in dict.fromkeys(layouts)]
    example = own.actions[0] if own.actions else "1"
    readable = [other for other in others if other.action(other.write(example)) == example]
    return [own, *readable, *(other for other in others if other not in readable and not own.actions)]


def merit(raw: Floats) -> tuple[int, int]:
    """Count the terms that tell answers apart, and the terms that pay anything.

    `raw` has the shape (prompts, answers, terms).
    """
    separating = ~flat(np.nan_to_num(raw).swapaxes(1, 2))
    return int(separating.any(0).sum()), int((raw > 0).any((0, 1)).sum())


@lru_cache(maxsize=4)
def with_paid_layout(lab: BaseLab) -> BaseLab:
    """Return a game's lab with the reply layout that most of its terms pay."""
    if all(reward.over_arrays for reward in lab.rewards) or lab.recipe.reply.layout:
        return lab
    states, options = trial_states(lab, BOARDS), candidates(format_of(lab.game))
    if not states or (plain := _merit_of(lab, states, options[0])) == (len(lab.rewards),) * 2:
        return lab
    merits = [plain, *(_merit_of(lab, states, option) for option in options[1:])]
    if max(merits) == plain:
        return lab
    layout = options[merits.index(max(merits))].layout
    note(f"The rewards do not pay plain replies, so these are laid out as {excerpt(layout)}. See reply.layout.")
    return with_layout(lab, layout)


def with_layout(lab: BaseLab, layout: str | None) -> BaseLab:
    return build(lab.recipe.model_copy(update={"reply": lab.recipe.reply.model_copy(update={"layout": layout})}))


def _merit_of(lab: BaseLab, states: Sequence[object], option: ReplyFormat) -> tuple[int, int]:
    groups = [
        Group(
            state,
            seed,
            [option.write(action) for action in ([*lab.game.legal(state)] * ACTIONS_A_BOARD)[:ACTIONS_A_BOARD]],
        )
        for seed, state in enumerate(states)
    ]
    try:
        return merit(raw_of_trials(lab, groups).reshape(len(states), ACTIONS_A_BOARD, -1))
    except PluginError:
        if option.layout is None:
            raise
        return 0, 0
