"""Describe what was run, in enough detail for a reader to judge the figures and to reproduce them."""

import json
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rewardlab.base.stats import with_margin
from rewardlab.recipe.shown import shown_recipe
from rewardlab.report.run_sections import Run
from rewardlab.results.diagnoses import size_of
from rewardlab.results.domains import domain_of
from rewardlab.results.parts import Data

Facts = dict[str, str | None]


@dataclass(frozen=True)
class Setup:
    """What a report says about how a result was made.

    `recipe` is YAML text, or None for a result that stored no recipe.
    """

    title: str
    facts: dict[str, str]
    command: str | None
    recipe: str | None


def run_setup(run: Run) -> Setup:
    recipe, summary, train = run.recipe, run.summary or {}, run.recipe["train"]
    facts = {
        "Model": ", ".join([recipe["model"]["name"], *summary.get("model_cuts", ())]),
        "Training": "{steps:,} steps with `response: {response}`, in groups of {num_generations}".format(**train),
        "Sizes": f"{_data(recipe)}; {run.diagnosis['replies']:,} logged {domain_of(recipe).REPLIES}",
    }
    command = shlex.join(["rewardlab", "run", str(run.folder.recipe_file)])
    return _setup(f"Run {run.label}", recipe, facts | (_summary(summary) if summary else {}), command)


def result_setup(title: str, result: Data) -> Setup:
    kind, recipe = result.get("kind"), result.get("recipe")
    facts = _FACTS[kind](result) if kind in _FACTS else _summary(result)
    commands = {
        "sweep": result.get("command"),
        "diagnosis": shlex.join(["rewardlab", "diagnose", result.get("path", "")]),
        "audit": recipe and "rewardlab audit recipe.yaml",
        "rehearse": recipe and "rewardlab rehearse recipe.yaml",
    }
    return _setup(title, recipe, facts, commands.get(str(kind)))


def _setup(title: str, recipe: Data | None, facts: Facts, command: str | None) -> Setup:
    shown = {name: text for name, text in ((_recipe(recipe) if recipe else {}) | facts).items() if text}
    return Setup(title, shown, command, shown_recipe(recipe) if recipe else None)


def _recipe(recipe: Data) -> Facts:
    return {
        "Recipe": str(recipe["name"]),
        **{name: _plugin(section) for name, section in domain_of(recipe).plugins_of(recipe).items()},
        "Reward": " + ".join(_term(label, term) for label, term in recipe["rewards"].items()),
    }


def _audit(result: Data) -> Facts:
    reward = " + ".join(_term(*item) for item in result["terms"].items())
    return {
        **({} if result.get("recipe") else {"Reward": reward}),
        "Sizes": domain_of(result).audit_size(result),
        "Baselines": _scores(result.get("baselines", {}).items()),
    }


def _rehearsal(result: Data) -> Facts:
    recipe, seeds = result.get("recipe"), f"{len(result['seeds'])} seeds"
    steps = recipe and "{steps:,} steps of {boards_per_step:,} groups, and {games:,} games".format(**recipe["rehearse"])
    return {
        "Learner": _plugin(result.get("learner", {"use": "table"})),
        "Sizes": f"{seeds}, each with {steps}; {_data(recipe)}" if recipe else seeds,
        "Baselines": _scores([("random", result["random"])]),
    }


def _comparison(result: Data) -> Facts:
    first = result["rehearsals"][0]
    rewards = {each["name"]: _recipe(each["recipe"])["Reward"] for each in result["rehearsals"] if each.get("recipe")}
    return {"Game": first.get("recipe") and _plugin(first["recipe"]["game"])} | rewards | _rehearsal(first)


def _tuning(result: Data) -> Facts:
    search = "{rounds} rounds of {population} sets of weights, on {games} games each".format(**result["recipe"]["tune"])
    tuned = " + ".join(_term(label, term) for label, term in result["terms"].items() if term["weight"])
    return {"Tuned reward": tuned, "Sizes": f"{search}; measured on {result['after']['games']:,} other games"}


def _evaluation(result: Data) -> Facts:
    players = ", ".join(
        f"{name} ({each.get('games', each.get('problems')):,})" for name, each in result["players"].items()
    )
    unit = "games" if any("games" in each for each in result["players"].values()) else "problems"
    return {f"Players, and their {unit}": players, "Rule": result["rule"]}


def _sweep(result: Data) -> Facts:
    cells, recipe, rung = result["cells"], result.get("recipe"), result["rung"]
    values = {key: dict.fromkeys(_value(cell["settings"][key]) for cell in cells) for key in cells[0]["settings"]}
    variants, seeds = ({cell[key] for cell in cells} for key in ("variant", "seed"))
    scores = ", ".join(f"{name} {with_margin(score)}" for name, score in result.get("baselines", {}).items())
    return {
        "Varied": "; ".join(f"`{key}`: {', '.join(shown)}" for key, shown in values.items())
        + (". The recipe here has the first of each." if recipe else ""),
        "Sizes": f"{len(variants)} variants × {len(seeds)} seeds under `{rung}`, ranked by {result['metric']}",
        "Each cell": recipe and f"{_cell(recipe, rung)}; {_data(recipe)}",
        "Baselines": scores,
    }


def _cell(recipe: Data, rung: str) -> str:
    if rung == "audit":
        return "an audit"
    if rung == "rehearse":
        return "{steps:,} steps of `{learner[use]}`, and {games:,} games".format(**recipe["rehearse"])
    return f"{recipe['train']['steps']:,} steps of {recipe['model']['name']}"


def _diagnosis(result: Data) -> Facts:
    terms = (
        f"`{label}`" if weight is None else _term(label, {"weight": weight})
        for label, weight in result["weights"].items()
    )
    return {"Log": size_of(result), "Terms": ", ".join(terms)}


def _summary(summary: Data) -> Facts:
    since = f" since step {summary['resumed_from']}" if summary["resumed_from"] else ""
    players = (summary.get("games") or {}).get("players", {})
    others = _scores((name, games) for name, games in players.items() if name not in ("trained", "blank"))
    return {
        "Baselines": "the model before training, and the trained model on a blank prompt"
        + (f"; {others}" * bool(others)),
        "Machine": f"{summary['seconds']:,} seconds{since} on {summary['device']} in {summary['dtype']}",
        "Versions": ", ".join(f"{name} {summary['versions'][name]}" for name in ("rewardlab", "trl", "torch")),
    }


_FACTS = {
    "audit": _audit,
    "rehearse": _rehearsal,
    "comparison": _comparison,
    "tune": _tuning,
    "eval": _evaluation,
    "sweep": _sweep,
    "diagnosis": _diagnosis,
}


def _data(recipe: Data) -> str:
    return str(domain_of(recipe).data_of(recipe))


def _scores(players: Iterable[tuple[str, Data]]) -> str:
    return ", ".join(f"{name} {with_margin(games['mean_score'], games['ci95'])}" for name, games in players)


def _plugin(section: Data) -> str:
    options = ", ".join(
        f"{key}={_value(value)}" for key, value in section.items() if key != "use" and value is not None
    )
    return f"`{section['use']}`" + (f" ({options})" if options else "")


def _term(label: str, term: Data) -> str:
    weight = term.get("weight", 1)
    if isinstance(weight, dict):
        return f"({weight['start']:g} to {weight['end']:g}) × `{label}`"
    return f"`{label}`" if weight == 1 else f"{weight:g} × `{label}`"


def _value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
