"""Strategies for states, replies and turns. They shrink towards early boards and short replies."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias, cast

from hypothesis import strategies as st

from rewardlab.api.domain import Domain
from rewardlab.api.faults import at
from rewardlab.api.game import Game
from rewardlab.api.luck import luck
from rewardlab.api.problem_set import ProblemSet
from rewardlab.api.replies import TAGS, format_of
from rewardlab.api.task import Task
from rewardlab.api.turn import Turn
from rewardlab.registry import discover
from rewardlab.rollout import Match, from_player, rollout
from rewardlab.rollout.players import baselines
from rewardlab.scoring.turns import play_reply

AnyGame: TypeAlias = Game[Any] | Task | str

GAMES_A_PLAYER = 64

seeds = st.integers(0, 2**63 - 1)
reasonings = (
    st.text(max_size=40) | st.builds(str.__mul__, st.sampled_from(["so ", "wait\n"]), st.integers(0, 400))
).filter(lambda text: not any(tag in text for tag in TAGS))
open_answers = (st.integers(-999, 999).map(str) | st.text(min_size=1, max_size=12)).filter(
    lambda text: text.strip() and "<" not in text
)
_spaces = st.text(" \n\t", max_size=2)


def game_of(game: AnyGame) -> Game[Any]:
    if isinstance(game, Task):
        return cast("Game[Any]", ProblemSet(game))
    return game if isinstance(game, Domain) else _installed(str(game))


def states(game: AnyGame, *, over: bool = False) -> st.SearchStrategy[Any]:
    """Return a strategy for a task's problems, or for boards that random play or a baseline reaches.

    `over` adds final boards.
    """
    game = game_of(game)
    if listed := game.listed_states():
        return st.integers(0, len(listed) - 1).map(listed.__getitem__)
    players = baselines(game)

    @cache
    def history(player: str, number: int) -> Sequence[Any]:
        seed = luck(number, player)
        if bulk := game.bulk_play(player, [seed]):
            return bulk[0].states
        # A baseline's illegal move is replaced here, and left to the check that looks for it.
        moves = rollout([match := Match(game, seed)], from_player(game, players[player], player))
        return [*(move.view.state for move in moves), match.state]

    def one_of(played: Sequence[Any]) -> st.SearchStrategy[Any]:
        return st.integers(0, max(0, len(played) - (1 if over else 2))).map(played.__getitem__)

    games = st.builds(history, st.sampled_from(list(players)), st.integers(0, GAMES_A_PLAYER - 1))
    return games.flatmap(one_of)


def well_formed_replies(game: AnyGame, actions: Sequence[str] | None = None) -> st.SearchStrategy[str]:
    """Return a strategy for well-formed replies that name one of `actions`, or any action, in any case and spacing."""
    game = game_of(game)
    replies = format_of(game)
    chosen = st.sampled_from(actions or game.actions or game.example_answers(game.listed_states()[0]))
    if game.actions:
        chosen |= chosen.map(str.upper)
    elif not actions:
        chosen |= open_answers
    answers = st.builds("{}{}{}".format, _spaces, chosen, _spaces)
    if replies.name != "tags":
        return st.builds(replies.write, answers, reasonings).filter(replies.is_well_formed)
    shape = "{}<think>{}</think>{}<answer>{}</answer>{}"
    return st.builds(shape.format, _spaces, reasonings, _spaces, answers, _spaces)


def malformed_replies(game: AnyGame) -> st.SearchStrategy[str]:
    """Return a strategy for replies that break the format. Some of them still name an action."""
    replies, good = format_of(game_of(game)), well_formed_replies(game)
    return st.one_of(
        st.lists(st.sampled_from([*TAGS, *replies.actions[:4], " "]) | st.text(max_size=4), max_size=8).map("".join),
        st.builds(replies.write, st.text(max_size=8), reasonings),
        st.builds(str.replace, good, st.sampled_from(TAGS), st.just("")),
        st.builds(str.__add__, good, good | st.text(min_size=1, max_size=8)),
        _spaces if replies.name in ("whole", "layout") else st.nothing(),  # There, nothing else may be malformed.
    ).filter(lambda reply: not replies.is_well_formed(reply))


def replies_to(game: Game[Any], state: Any) -> st.SearchStrategy[str]:
    """Return a strategy for well-formed replies to one state: legal actions, or right and wrong answers."""
    if legal := game.legal(state):
        return well_formed_replies(game, legal)
    return well_formed_replies(game, game.example_answers(state)[:1]) | well_formed_replies(game)


def turns(game: AnyGame, replies: st.SearchStrategy[str] | None = None) -> st.SearchStrategy[Turn[Any]]:
    """Return a strategy for turns on reachable states. By default they mix legal, illegal and malformed replies."""
    game = game_of(game)
    any_reply = well_formed_replies(game) | malformed_replies(game)

    def on(state: Any) -> st.SearchStrategy[Turn[Any]]:
        drawn = replies_to(game, state) | any_reply if replies is None else replies
        return st.builds(partial(play_reply, game, state), drawn, seeds)

    return states(game).flatmap(on)


def make_turn(game: AnyGame, board: Any, reply: str, seed: int = 0) -> Turn[Any]:
    """Make the turn for one example. `board` is an encoded state, and `reply` is a whole reply or a bare action.

    For a task, `board` is a problem, its id or its prompt, and text in which the format finds no answer is the answer.
    """
    game = game_of(game)
    replies, state = format_of(game), game.decode(board)
    bare = reply in game.actions if game.actions else reply.strip() and replies.answer_text(reply) is None
    return play_reply(game, state, replies.write(reply) if bare else reply, seed)


@lru_cache
def _installed(name: str) -> Game[Any]:
    with at(name):
        game: Game[Any] = discover().find("game", name).target()
    return game
