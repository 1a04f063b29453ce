"""Put a recipe together from the terms, the rows and a trainer's settings."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from rewardlab.api.faults import at
from rewardlab.api.replies import reply_for
from rewardlab.base.errors import UserError
from rewardlab.base.terminal import note
from rewardlab.implied_recipe.problems import STREAMED_ROWS, choose_columns, is_cut, saved, trainers_rows
from rewardlab.implied_recipe.terms import Function, Terms, terms_of
from rewardlab.processes.guard import in_guarded_process
from rewardlab.recipe import build, load_recipe
from rewardlab.recipe.function_terms import opened_term
from rewardlab.recipe.layers import expanded
from rewardlab.recipe.loading import overridden
from rewardlab.recipe.paths import Layer
from rewardlab.recipe.schema import ScriptKeys, Term
from rewardlab.recipe.tools import InMemory
from rewardlab.recipe.training_keys import Train
from rewardlab.recipe.validation import validated
from rewardlab.scoring import Group
from rewardlab.scoring.scorer import Scorer
from rewardlab.scoring.time_limit import TimeLimited
from rewardlab.scripts import Setup, StandIn, load, names_a_file, setup_of, split_reference
from rewardlab.scripts.functions import Opened

MOST_TRAINERS = 8


def implied_recipes(
    functions: Sequence[str], data: str | None, overrides: Sequence[str], most_rows: int | None
) -> list[Layer]:
    """Make one recipe of all the functions, one for each trainer of a script, or one for each version of a reward."""
    request = _script_keys(overrides, data).request("")
    is_apart = len({split_reference(each)[0] for each in functions}) == len(functions) > 1
    if is_apart and set.intersection(*({*terms_of([each], None, request).by_label} for each in functions)):
        # Their sum would be a reward that nobody trains on. Each is named as typed, since two may have one stem.
        return [implied_recipe([each], data, None, overrides, most_rows) | {"name": each} for each in functions]
    recipes = [implied_recipe(functions, data, None, overrides, most_rows)]
    source, expression = split_reference(functions[0])
    if functions[1:] or expression or "trainer" in overridden({}, overrides, Path()).get("script", ()):
        return recipes
    for number in count(2):
        earlier = load(request._replace(source=source, trainer=number - 1))
        if not (earlier.may_train_again and load(request._replace(source=source, trainer=number)).setup):
            break
        if number > MOST_TRAINERS:
            left_out = recipes[-1].setdefault("script", {}).setdefault("left_out", [])
            left_out.append(f"the script has more trainers than these. Audit the next with script.trainer={number}.")
            break
        recipes.append(implied_recipe(functions, data, None, [*overrides, f"script.trainer={number}"], most_rows))
    return (
        [each | {"name": f"{each['name']}, trainer {n}"} for n, each in enumerate(recipes, 1)]
        if recipes[1:]
        else recipes
    )


def implied_recipe(
    functions: Sequence[Function],
    data: Any = None,
    weights: Sequence[float] | None = None,
    overrides: Sequence[str] = (),
    most_rows: int | None = None,
) -> Layer:
    """Make the recipe as a file would hold it, and print what was chosen for the user.

    `data` is a path, a Hub dataset's name, a `Dataset`, a data frame or a list of dicts. Without it, the rows are those
    of the script's trainer. No more than `most_rows` are read.
    """
    path = None if data is None else Path(data).expanduser() if isinstance(data, str | Path) else saved(data)
    keys = _script_keys(overrides, path)
    terms = terms_of(functions, weights, keys.request(""))
    sources = [split_reference(str(each))[0] for each in functions if isinstance(each, str | Path)]
    name = next((Path(each).stem if names_a_file(each) else each for each in sources), "functions")
    if not (path or terms.setup):
        raise UserError(
            f"{next(iter(sources), name)}: it builds no trainer that has problems. Give them with --data FILE."
        )
    return _recipe(name, terms, path, overrides, most_rows, keys)


def recipe_of_trainer(trainer: Any, overrides: Sequence[str] = ()) -> Layer:
    """Make the recipe of a real `GRPOTrainer` that has been built."""
    if not hasattr(trainer, "reward_funcs"):
        raise UserError(f"a {type(trainer).__name__} is no GRPOTrainer: it has no reward_funcs.")
    factories = getattr(trainer, "environment_factories", None) or {None: None}
    given = {key: getattr(trainer, key, None) for key in ("model", "args", "train_dataset", "rollout_func")}
    given["reward_funcs"] = [each for each in trainer.reward_funcs if not _is_trls_own(each)]
    given["tools"] = [each for each in getattr(trainer, "tools", None) or () if not _is_an_environments(each)]
    given["environment_factory"] = factories.get(None, factories)
    terms = Terms()
    terms.add_setup(setup_of(type(trainer).__name__, given), None)
    return _recipe("trainer", terms, None, overrides, None, ScriptKeys())


def _is_an_environments(tool: Any) -> bool:
    return hasattr(getattr(tool, "__self__", None), "reset")


def _is_trls_own(reward: Any) -> bool:
    """Recognise the function that TRL adds for an environment's `get_reward`. A recipe adds that term by itself."""
    return str(getattr(getattr(reward, "func", reward), "__module__", "")).startswith("trl.trainer")


def _script_keys(overrides: Sequence[str], data: str | Path | None) -> ScriptKeys:
    given = (
        {"data": str(Path(data).expanduser().resolve() if Path(data).expanduser().exists() else data)} if data else {}
    )
    return validated(ScriptKeys, given | overridden({}, overrides, Path()).get("script", {}), "script")


def _recipe(
    name: str, terms: Terms, data: Path | None, overrides: Sequence[str], most_rows: int | None, keys: ScriptKeys
) -> Layer:
    recipe: Layer = {"name": name, "task": {"use": "table", "path": str(data)}, "prompt": {"system": None}}
    if terms.setup:
        _add_trainer(recipe, terms, terms.setup, data, most_rows)
    recipe |= {"rewards": terms.by_label, "script": keys.model_dump(mode="json", exclude_defaults=True)}
    recipe = overridden(expanded(recipe, Path()), overrides, Path())
    _leave_out(recipe, terms, _opened)
    if (task := recipe.get("task", {})).get("use") == "table":
        if "answer" not in task:
            recipe.setdefault("audit", {}).setdefault("find_right", True)
        labels = [label for label, term in recipe["rewards"].items() if "function" in term]
        choose_columns(task, [each for label in labels for each in _opened(recipe, label).names_read], most_rows)
    _leave_out(recipe, terms, lambda recipe, label: in_guarded_process(partial(_try_alone, recipe, label)))
    _give_one_form_of_reply(recipe, terms.guessed | terms.trained)
    if terms.left_out:
        recipe["script"]["left_out"] = list(dict.fromkeys(terms.left_out))
    return recipe


def _add_trainer(recipe: Layer, terms: Terms, setup: Setup, data: Path | None, most_rows: int | None) -> None:
    path, as_trained = trainers_rows(setup, terms.script, data, most_rows)
    recipe["task"]["path"] = str(path)
    if setup.convention == "trl" and not (data or hasattr(setup.dataset, "__len__")):
        terms.left_out += [f"the dataset is a stream, of which {STREAMED_ROWS:,} rows were read."] * is_cut(path)
    if as_trained:
        recipe["task"] |= {"prompt": setup.prompt_column} if setup.prompt_column else {}
        for label in terms.trained:
            terms.by_label[label] |= {"convention": setup.convention, **setup.term_keys}
    elif not (setup.dataset is None or isinstance(setup.dataset, StandIn)):
        terms.left_out.append(f"{setup.place}: the rows did not go through the script, which gives its trainer others.")
    recipe["prompt"]["system"] = setup.system_prompt
    recipe |= {"model": {"name": setup.model}} if isinstance(setup.model, str) and setup.model else {}
    for key, value in setup.train.items():
        with suppress(UserError):  # A recipe cannot say all that a trainer can.
            validated(Train, {key: value})
            recipe.setdefault("train", {})[key] = value

    def reference(name: str, target: Any) -> str:
        if not terms.script:
            return InMemory.of(target)
        own_name = getattr(target, "__name__", "")
        return f"{terms.script.request.source}:{own_name if terms.script.names.get(own_name) is target else name}"

    if setup.tools:
        recipe["task"]["tools"] = [reference(f"trainer_tools[{place}]", tool) for place, tool in enumerate(setup.tools)]
    if setup.environment:
        recipe["task"]["environment"] = reference("trainer_environment", setup.environment)


def _opened(recipe: Layer, label: str) -> Opened:
    with at(f"rewards.{label}"):
        return opened_term(validated(Term, recipe["rewards"][label]), validated(ScriptKeys, recipe["script"]))


def _leave_out(recipe: Layer, terms: Terms, check: Any) -> None:
    """Drop each guessed reward that fails `check`, as a file may hold rewards for other data.

    The last one is never dropped.
    """
    for label in [label for label in recipe["rewards"] if label in terms.guessed]:
        try:
            if len(recipe["rewards"]) > 1:
                check(recipe, label)
        except UserError as error:
            del recipe["rewards"][label]
            cause = str(error).splitlines()[0].rpartition(f"rewards.{label}: ")[2]
            terms.left_out.append(f"the function `{label}` was left out, as {cause}")
            note(f"Left out {label}: {cause}")


def _try_alone(recipe: Layer, label: str) -> None:
    """Raise if the function lacks a package or a column. Any other failure is its own, and the audit reports it."""
    lab = build(load_recipe(recipe | {"rewards": {label: recipe["rewards"][label]}}))
    problem = lab.problem_set.problems[0]
    with TimeLimited(lab, lab.recipe.audit.reply_seconds / 5) as caller:
        Scorer(lab, caller).score([Group(problem, 0, [reply_for(f"\\boxed{{{problem.answer}}}", "So.")] * 2)])


def _give_one_form_of_reply(recipe: Layer, labels: set[str]) -> None:
    """Give all TRL functions their replies in one form, messages or strings, as a real trainer would."""
    terms = {label: term for label, term in recipe["rewards"].items() if label in labels and "convention" not in term}
    for_trl = [label for label in terms if "completions" in _opened(recipe, label).names_read]
    if len(for_trl) > 1:
        decided = load_recipe(recipe).rewards
        as_messages = any(decided[label].options["conversational"] for label in for_trl)
        for label in for_trl:
            terms[label].setdefault("conversational", as_messages)
