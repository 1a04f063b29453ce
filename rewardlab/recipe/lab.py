"""A recipe's plugins, found and given their options."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any
from uuid import uuid4

from pydantic import BaseModel

from rewardlab.api.arrays import array_form
from rewardlab.api.faults import PLUGIN_NAME, at
from rewardlab.api.game import Game
from rewardlab.api.hooks import is_group_reward
from rewardlab.api.replies import REPLY_FORMAT, ReplyFormat, format_of
from rewardlab.api.task_game import TaskGame, needs_a_game
from rewardlab.errors import PluginError, UserError, describe, did_you_mean
from rewardlab.recipe.paths import located, unmarked
from rewardlab.recipe.rewards import Reward, SetUpOnUse, set_up, trl_reward
from rewardlab.recipe.schema import OWN_PLAY, Recipe, Rehearse, Term, Use
from rewardlab.recipe.validation import validated
from rewardlab.recipe.wording import resolved_prompt
from rewardlab.registry import Kind, Plugin, Registry, discover
from rewardlab.terminal import warn

ANY_TASK = "task"


@dataclass(frozen=True, eq=False, repr=False)
class BaseLab:
    """A recipe with its live plugins, which all the rungs work from. `rewardlab.Lab` adds them as methods."""

    recipe: Recipe
    game: Game[Any]
    renderer: Callable[[Any, int], Any]
    rewards: tuple[Reward, ...]
    plugins: tuple[Plugin, ...]
    learner: partial[Any]
    _identity: object = field(default_factory=uuid4, init=False)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.recipe.rewards)

    def __reduce__(self) -> tuple[Any, ...]:
        # Local plugins cannot be pickled, so a worker process builds its own. Rewards in memory go with the recipe.
        return _rebuild, (self.recipe, self._identity)


def build(recipe: Recipe) -> BaseLab:
    if (recipe.game is None) == (recipe.task is None):
        raise UserError("give `game` or `task`, not both." if recipe.game else "game: is required, or else `task`.")
    kind: Kind = "game" if recipe.game else "task"
    section: Use = getattr(recipe, kind)
    binder = _Binder(discover(recipe.plugins), str(section.use) if recipe.game else ANY_TASK)
    make, section = binder.bind(kind, section.use, section, kind)
    with at(kind):
        game = _start(make, binder.plugins[0])
    replies = ReplyFormat(tuple(game.actions), recipe.reply.format, recipe.reply.layout)
    vars(game)[REPLY_FORMAT] = replies.fitted() if recipe.task else replies
    if isinstance(game, TaskGame):
        binder.columns = game.columns
    renderer, renderer_section = binder.bind(
        "renderer", recipe.renderer.use or game.renderer, recipe.renderer, "renderer"
    )
    rewards, terms = zip(*(binder.reward(label, term) for label, term in recipe.rewards.items()), strict=True)
    chosen = recipe.rehearse.learner
    learner, chosen = binder.bind("learner", chosen.use or Rehearse().learner.use, chosen, "rehearse.learner")
    rate = recipe.rehearse.learning_rate or learner.func.learning_rate  # type: ignore[attr-defined]
    _check(recipe, game)
    sections = {
        "rehearse": recipe.rehearse.model_copy(update={"learner": chosen, "learning_rate": rate}),
        kind: section,
        "prompt": resolved_prompt(recipe),
        "renderer": renderer_section,
        "rewards": dict(zip(recipe.rewards, terms, strict=True)),
    }
    return BaseLab(
        recipe.model_copy(update=sections), game, partial(renderer, game), rewards, tuple(binder.plugins), learner
    )


@dataclass
class _Binder:
    registry: Registry
    game: str
    plugins: list[Plugin] = field(default_factory=list)
    columns: Collection[str] = ()

    def bind(self, kind: Kind, name: str | None, section: Use, key: str) -> tuple[partial[Any], Use]:
        """The plugin with its options applied, and its section with the defaults filled in."""
        with at(key):
            if name is None:
                raise UserError(f"name the {kind} with `use`.")
            given = getattr(section, "in_memory", None)
            plugin = _in_memory(name, given) if given else self.registry.find(kind, name)
            if plugin.game and not self._plays(plugin.game):
                theirs, ours = (
                    "tasks" if each == ANY_TASK else f"the game {each}" for each in (plugin.game, self.game)
                )
                raise UserError(f"{name} is for {theirs}, not {ours.removeprefix('the game ')}.")
        self.plugins.append(plugin)
        paths = {
            option: located(section.options[option]) for option in plugin.path_options if option in section.options
        }
        options = validated(plugin.options, unmarked(section.options) | paths, key)
        values = {field.removeprefix("option_"): value for field, value in options}
        filled = _as_stored(options, key) | paths
        return partial(plugin.target, **values), section.model_copy(update={"use": name, **filled})

    def reward(self, label: str, term: Term) -> tuple[Reward, Use]:
        key = f"rewards.{label}"
        if term.trl and term.use:
            raise UserError(f"{key}: give `use` or `trl`, not both.")
        if term.trl:
            return trl_reward(term, key, self.columns)
        bound, section = self.bind("reward", term.use or label, term, key)
        plugin = self.plugins[-1]
        function = SetUpOnUse(bound) if plugin.is_class_reward else bound if bound.keywords else bound.func
        source = f"{plugin.name} from {plugin.distribution}"
        if is_group_reward(plugin.target):
            return Reward(function, "group", source), section
        fast = array_form(bound)
        return Reward(
            function, "turn", source, function.over_arrays if fast and isinstance(function, SetUpOnUse) else fast
        ), section

    def _plays(self, game: str) -> bool:
        """Whether the recipe's game is this one, or a subclass of it."""
        if ANY_TASK in (game, self.game):
            return game == self.game
        ours: Any = self.registry.find("game", self.game).target
        named: Any = tuple(each.target for each in self.registry.plugins if (each.kind, each.name) == ("game", game))
        return issubclass(ours, named)


def _as_stored(options: BaseModel, key: str) -> dict[str, Any]:
    """The options as JSON data. Only an annotation turns that back into what it was."""
    stored = {}
    for name, value in options:
        info, given = type(options).model_fields[name], name in options.model_fields_set
        try:
            [data] = options.model_dump(mode="json", include={name}).values()
        except ValueError:
            if given:
                raise UserError(f"{key}.{info.alias}: a recipe cannot hold a {type(value).__name__}.") from None
            continue
        if given or info.annotation is not Any or repr(data) == repr(value):  # Any other default stays the plugin's.
            stored[str(info.alias)] = data
        if given and info.annotation is Any and isinstance(value, dict) and value.keys() != data.keys():
            warn(f"{key}.{info.alias}: its keys arrive as text. Annotate the option, such as `dict[int, float]`.")
    return stored


_last_rebuilt: dict[object, BaseLab] = {}


def _rebuild(recipe: Recipe, identity: object) -> BaseLab:
    if identity not in _last_rebuilt:
        _last_rebuilt.clear()
        _last_rebuilt[identity] = build(recipe)
    return _last_rebuilt[identity]


def _in_memory(name: str, reward: Callable[..., Any]) -> Plugin:
    plugin = Plugin("reward", name, reward, "memory", "")
    try:
        plugin.verify()
    except Exception as error:
        raise PluginError(f"{error}. For a function written for TRL, give {{'trl': {name}}}.") from error
    return plugin


def _start(make: partial[Any], plugin: Plugin) -> Game[Any]:
    try:
        game: Game[Any] = TaskGame(set_up(make)) if plugin.kind == "task" else make()
        actions, _ = list(game.actions), game.rules
        if isinstance(game, TaskGame):
            _ = game.problems
    except UserError:
        raise
    except Exception as error:
        raise PluginError(describe(error)) from error
    plain = all(isinstance(action, str) and action and action == action.strip() for action in actions)
    if plugin.kind == "game" and not (plain and 2 <= len({action.lower() for action in actions}) == len(actions)):
        raise PluginError("`actions` must be two or more strings that differ in more than case or space.")
    vars(game)[PLUGIN_NAME] = f"{plugin.name} from {plugin.distribution}"
    return game


def _check(recipe: Recipe, game: Game[Any]) -> None:
    """What no one section can check alone."""
    for label in recipe.check.keys() - recipe.rewards.keys():
        raise UserError(f"check.{label}: no reward has this label.{did_you_mean(label, recipe.rewards)}")
    for key, used in (
        ("train.legal_only", recipe.train.legal_only),
        ("prompt.chat_template", not recipe.prompt.chat_template),
    ):
        if used and recipe.train.response != "choice":
            raise UserError(f"{key}: this setting needs drawn actions. Set train.response=choice.")
    for key, used in (
        ("train.response: `choice`", recipe.train.response == "choice"),
        ("credit", recipe.credit.horizon > 0),
        ("data.drop_flat", recipe.data.drop_flat),
        ("data.source", recipe.data.source != "random"),
        ("model.tower_by_cell", recipe.model.tower_by_cell),
        ("model.standardise", recipe.model.standardise),
        ("renderer", recipe.renderer.use not in (None, game.renderer)),
    ):
        if used:
            needs_a_game(game, key)
    replies = format_of(game)
    if game.actions and replies.action(replies.write(game.actions[0])) != game.actions[0]:
        raise UserError(f"reply.layout: the format `{replies.name}` finds no action in such a reply.")
    data, players = recipe.data, ["random", *game.baselines(), OWN_PLAY]
    if data.file and not data.file.is_file():
        raise UserError(f"data.source: {data.file}: no such file.")
    if not data.file and data.source not in players:
        hint = did_you_mean(data.source, players) or f" Use {', '.join(players)} or a .jsonl file."
        raise UserError(f"data.source: no such player.{hint}")
