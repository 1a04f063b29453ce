"""A recipe's plugins, found and given their options."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rewardlab.api.game import Game
from rewardlab.api.turn import Turn
from rewardlab.errors import PluginError, UserError, describe, did_you_mean
from rewardlab.recipe.schema import OWN_PLAY, Data, Recipe, Use
from rewardlab.recipe.trl_reward import TrlOptions, TrlReward
from rewardlab.recipe.validation import at, validated
from rewardlab.registry import Kind, Plugin, discover


@dataclass(frozen=True)
class Lab:
    """What all the commands work from. `labels`, `rewards` and `weights` have one item a term."""

    recipe: Recipe
    game: Game[Any]
    renderer: Callable[[Any, int], Any]
    labels: tuple[str, ...]
    rewards: tuple[Callable[[Turn[Any]], Any] | TrlReward, ...]
    weights: tuple[float, ...]
    plugins: tuple[Plugin, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        # Local plugins cannot be pickled, so a worker process builds its own.
        return _rebuild, (self.recipe, os.getpid(), id(self), [plugin.version for plugin in self.plugins])


def build(recipe: Recipe) -> Lab:
    registry = discover(recipe.plugins)
    plugins: list[Plugin] = []

    def bind(kind: Kind, name: str | None, section: Use, key: str) -> tuple[partial[Any], dict[str, Any]]:
        """The plugin with its options applied, and its section with the defaults filled in."""
        with at(key):
            if name is None:
                raise UserError(f"name the {kind} with `use`.")
            plugin = registry.find(kind, name)
            if plugin.game not in (None, recipe.game.use):
                raise UserError(f"{name} is for the game {plugin.game}, not {recipe.game.use}.")
        plugins.append(plugin)
        options = validated(plugin.options, section.options, key)
        values = {field.removeprefix("option_"): value for field, value in options}
        return partial(plugin.target, **values), {"use": name} | options.model_dump(mode="json", by_alias=True)

    data = recipe.model_dump(mode="json")
    make_game, data["game"] = bind("game", recipe.game.use, recipe.game, "game")
    with at("game"):
        game = _start(make_game)
    renderer, data["renderer"] = bind("renderer", recipe.renderer.use or game.renderer, recipe.renderer, "renderer")
    rewards: list[Callable[[Turn[Any]], Any] | TrlReward] = []
    for label, term in recipe.rewards.items():
        key = f"rewards.{label}"
        if term.trl and term.use:
            raise UserError(f"{key}: give `use` or `trl`, not both.")
        if term.trl:
            options = validated(TrlOptions, term.options, key)
            with at(key):
                rewards.append(TrlReward.load(term.trl, options))
            data["rewards"][label] |= options.model_dump()
        else:
            reward, section = bind("reward", term.use or label, term, key)
            rewards.append(reward if reward.keywords else reward.func)
            data["rewards"][label] |= section
    for label in recipe.check.keys() - recipe.rewards.keys():
        raise UserError(f"check.{label}: no reward has this label.{did_you_mean(label, recipe.rewards)}")
    _check_source(recipe.data, game)
    weights = tuple(term.weight for term in recipe.rewards.values())
    resolved = Recipe.model_validate(data)
    return Lab(
        resolved,
        game,
        partial(renderer, game),
        tuple(recipe.rewards),
        tuple(rewards),
        weights,
        tuple(plugins),
    )


_last_rebuilt: list[tuple[object, Lab]] = []


def _rebuild(recipe: Recipe, *origin: object) -> Lab:
    if not _last_rebuilt or _last_rebuilt[0][0] != (recipe, origin):
        _last_rebuilt[:] = [((recipe, origin), build(recipe))]
    return _last_rebuilt[0][1]


def _start(make_game: Callable[[], Game[Any]]) -> Game[Any]:
    try:
        game = make_game()
        actions, _ = list(game.actions), game.rules
    except Exception as error:
        raise PluginError(describe(error)) from error
    plain = all(isinstance(action, str) and action and action == action.strip() for action in actions)
    if not plain or len(actions) < 2 or len({action.lower() for action in actions}) < len(actions):
        raise PluginError("`actions` must be two or more strings that differ in more than case or space.")
    return game


def _check_source(data: Data, game: Game[Any]) -> None:
    players = ["random", *game.baselines(), OWN_PLAY]
    if data.file and not data.file.is_file():
        raise UserError(f"data.source: {data.file}: no such file.")
    if not data.file and data.source not in players:
        hint = did_you_mean(data.source, players) or f" Use {', '.join(players)} or a .jsonl file."
        raise UserError(f"data.source: no such player.{hint}")
