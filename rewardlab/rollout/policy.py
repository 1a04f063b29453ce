"""A policy answers a batch of boards. Baselines, followers, learners, models, servers and users' functions all do."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rewardlab.api.game import Game, Player
from rewardlab.api.replies import parse_action
from rewardlab.errors import PluginError, describe, excerpt
from rewardlab.prompts import View


class Answer(NamedTuple):
    """The action named, legal or not; the text, if the policy writes any; and each action's chance, if it knows."""

    action: str | None
    reply: str | None = None
    probabilities: Sequence[float] | None = None


Policy = Callable[[Sequence[View]], Sequence[Answer]]


def from_reply(game: Game[Any], reply: str) -> Answer:
    return Answer(parse_action(reply, game.actions), reply)


def no_answer(views: Sequence[View]) -> list[Answer]:
    """The play loop makes a random legal move for it."""
    return [Answer(None)] * len(views)


def from_player(game: Game[Any], player: Player[Any], name: str) -> Policy:
    """A function of a state and a seed. Text that is not an action is read as a whole reply."""
    answers = {action.lower(): Answer(action) for action in game.actions}

    def answer(view: View) -> Answer:
        try:
            choice = player(view.state, view.seed)
        except (Exception, SystemExit) as error:
            raise fault(view, f"raised {describe(error)}") from error
        if not isinstance(choice, str):
            raise fault(view, f"returned {excerpt(choice)}, not an action such as {game.actions[0]!r}")
        return answers.get(choice.strip().lower()) or from_reply(game, choice)

    def fault(view: View, what: str) -> PluginError:
        return PluginError(f"player {name} {what}\n  board: {excerpt(game.encode(view.state), 500)}")

    return lambda views: [answer(view) for view in views]


def shown_blank(game: Game[Any], policy: Policy) -> Policy:
    """The control: the policy, shown one and the same empty picture for every board."""
    blank = View(game.initial(0), 0, blank=True)
    return lambda views: policy([blank] * len(views))
