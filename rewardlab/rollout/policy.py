"""The interface of a policy, which gives replies for a batch of boards."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rewardlab.api.domain import Domain
from rewardlab.api.game import Game, Player
from rewardlab.api.luck import luck
from rewardlab.api.replies import format_of
from rewardlab.api.transcript import Reply, Transcript
from rewardlab.base.errors import PluginError, describe, excerpt
from rewardlab.base.terminal import progress
from rewardlab.processes.pool import chunked
from rewardlab.recipe.prompts import View

VIEWS_A_BATCH = 32


class Answer(NamedTuple):
    """The action named, legal or not; the text, if the policy writes any; and each action's chance, if it knows.

    In a task with tools, the `transcript` has the calls and their results too.
    """

    action: str | None
    reply: str | None = None
    probabilities: Sequence[float] | None = None
    transcript: Transcript | None = None


Policy = Callable[[Sequence[View]], Sequence[Answer]]


def answers_to(policy: Policy, views: Sequence[View], label: str) -> list[Answer]:
    """Ask a policy about all the views, in batches and under a progress bar."""
    answers = list[Answer]()
    with progress(label, len(views)) as advance:
        for batch in chunked(views, VIEWS_A_BATCH):
            answers += policy(batch)
            advance(len(batch))
    return answers


def draw_groups(policy: Policy, views: Sequence[View], size: int, name: str) -> list[Sequence[Answer]]:
    """Sample `size` answers to each view, each with a seed of its own."""
    copies = [view._replace(seed=luck(view.seed, number)) for view in views for number in range(size)]
    return chunked(answers_to(policy, copies, f"Replies of {name}"), size)


def from_reply(game: Domain[Any], reply: str) -> Answer:
    return Answer(format_of(game).action(reply), reply)


def no_answer(views: Sequence[View]) -> list[Answer]:
    """Give no answer, so that the play loop makes a random legal move."""
    return [Answer(None)] * len(views)


def from_player(game: Domain[Any], player: Player[Any], name: str) -> Policy:
    """Make a policy from a function of a state and a seed. Text that is not an action is parsed as a whole reply.

    In a task, text in which the format finds no answer is the answer itself.
    """
    answers = {action.lower(): Answer(action) for action in game.actions}

    wanted = f"an action such as {game.actions[0]!r}" if answers else "text"

    def answer(view: View) -> Answer:
        try:
            choice = player(view.state, view.seed)
        except (Exception, SystemExit) as error:
            raise fault(view, f"raised {describe(error)}") from error
        if not isinstance(choice, str):
            raise fault(view, f"returned {excerpt(choice)}, not {wanted}")
        found = answers.get(choice.strip().lower()) or from_reply(game, choice)
        return found if answers or found.action or not choice.strip() else Answer(choice.strip())

    def fault(view: View, what: str) -> PluginError:
        return PluginError(f"player {name} {what}\n  {game.state_noun}: {excerpt(game.encode(view.state), 500)}")

    return lambda views: [answer(view) for view in views]


def shown_blank(game: Game[Any], policy: Policy) -> Policy:
    """Wrap a policy so that it sees only an empty picture. This is the control for whether it uses the board."""
    if game.listed_states():
        return lambda views: policy([view._replace(blank=True) for view in views])
    blank = View(game.initial(0), 0, blank=True)
    return lambda views: policy([blank] * len(views))


def reply_of(game: Domain[Any], answer: Answer) -> str:
    """Return the text that a policy wrote, or a well-formed reply for its action if it wrote none."""
    return format_of(game).write(str(answer.action)) if answer.reply is None else answer.reply


def reply_to_score(game: Domain[Any], answer: Answer) -> Reply:
    """Return a policy's reply for scoring. It is a transcript if the policy called tools, and else text."""
    return answer.transcript or reply_of(game, answer)
