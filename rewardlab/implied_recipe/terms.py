"""The terms that a command's arguments name."""

import ast
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from rewardlab.api.hooks import name_of
from rewardlab.base.errors import UserError, excerpt
from rewardlab.recipe.paths import Layer
from rewardlab.scripts import Request, Script, Setup, StandIn, load, names_a_file, split_reference
from rewardlab.scripts.functions import label_of, rewards_in
from rewardlab.scripts.launchers.swift import registered_setup
from rewardlab.scripts.rewriting import has_own_loop, trainer_calls
from rewardlab.scripts.stand_in import cause_of

Function = str | Path | Callable[..., Any]


@dataclass
class Terms:
    """The terms of an implied recipe.

    `trained` labels a trainer's own rewards, and `guessed` functions that look like rewards.
    """

    by_label: dict[str, Layer] = field(default_factory=dict)
    trained: set[str] = field(default_factory=set)
    guessed: set[str] = field(default_factory=set)
    script: Script | None = None
    setup: Setup | None = None
    left_out: list[str] = field(default_factory=list)

    def add(self, name: str, term: Layer, weight: float) -> str:
        label = next(each for n in count(1) if (each := name + f"_{n}" * (n > 1)) not in self.by_label)
        self.by_label[label] = term | ({} if weight == 1 else {"weight": weight})
        return label

    def add_setup(self, setup: Setup, source: str | None, scale: float = 1) -> None:
        """Add a trainer's rewards, by their labels in the file `source` or else as they are in memory."""
        if len(setup.weights) != len(setup.rewards):
            raise UserError(f"{setup.place}: it has {len(setup.weights)} weights for {len(setup.rewards)} rewards.")
        for (name, reward), weight in zip(setup.rewards.items(), setup.weights, strict=True):
            if isinstance(reward, StandIn):
                raise UserError(f"{cause_of(reward)}\nA reward of the trainer needs that line, so nothing was judged.")
            if isinstance(reward, str):
                self.add(name, {"use": "reward_model", "name": reward}, scale * weight)
            else:
                self.trained.add(self.add(name, {"function": f"{source}:{name}" if source else reward}, scale * weight))
        self.setup = self.setup or setup
        self.left_out += setup.left_out


def names_a_function(argument: str) -> bool:
    """Tell a script, a notebook, a launcher or a function from a recipe."""
    source, function = split_reference(argument)
    return names_a_file(argument) or bool(function and re.fullmatch(r"[\w.]{2,}", source))


def terms_of(functions: Sequence[Function], weights: Sequence[float] | None, request: Request) -> Terms:
    if not functions:
        raise UserError("name at least one reward function.")
    if weights is not None and len(weights) != len(functions):
        raise UserError(f"weights: there are {len(weights)} for {len(functions)} functions.")
    terms = Terms()
    for function, weight in zip(functions, weights or [1] * len(functions), strict=True):
        if callable(function):
            name = name_of(function)
            terms.add(name if name.isidentifier() else "reward", {"function": function}, weight)
        elif isinstance(function, str | Path):
            _add_named(terms, str(function), weight, request)
        else:
            raise UserError(f"{excerpt(function, 60)} is no function.")
    return terms


def _add_named(terms: Terms, reference: str, weight: float, request: Request) -> None:
    source, expression = split_reference(reference)
    script = load(request._replace(source=source))
    terms.script = terms.script if terms.setup else script
    if expression:
        label = terms.add(_label(expression), {"function": reference}, weight)
        terms.setup, trained = terms.setup or script.setup, script.setup.rewards if script.setup else {}
        terms.trained |= {label} if expression in trained else set()
    elif script.fatal:
        raise UserError(script.fatal)
    elif script.setup:
        terms.add_setup(script.setup, source, weight)
    elif script.swift_rewards:
        script.setup = registered_setup(script, list(script.swift_rewards), {})
        terms.add_setup(script.setup, source, weight)
    else:
        for name in _looking_like_rewards(script, source):
            terms.guessed.add(terms.add(_label(name), {"function": f"{source}:{name}"}, weight))
        terms.left_out += (f"{place}: the script ended without building this trainer." for place in _trainers(script))


def _looking_like_rewards(script: Script, source: str) -> list[str]:
    """List the rewards of a file that has built no trainer, unless it is more than a module of rewards."""
    own, every = rewards_in(script), rewards_in(script, imported=True)
    has_loop = any(has_own_loop(each.tree) for each in script.sources.values())
    if own and not has_loop and not (script.gaps and any(_trainers(script))):
        return list(own)
    data = shlex.quote(script.request.data or _data_in_arguments(script) or "FILE")
    likely = [f"rewardlab audit {_home(function, source)}:{name} --data {data}" for name, function in every.items()]
    way_out = "".join(f"\n  {each}" for each in likely[:4]) or f"\n  rewardlab audit FILE.py:FUNCTION --data {data}"
    if script.gaps and not has_loop:
        raise UserError(f"{next(iter(script.gaps))}\nSo it built no trainer. Mend that, or name a reward:{way_out}")
    if has_loop:
        raise UserError(
            f"{source} trains in a loop of its own, so its set-up cannot be seen. Name its reward:{way_out}"
        )
    raise UserError(f"{source} builds no GRPOTrainer, and no function in it looks like a reward. Name one:{way_out}")


def _trainers(script: Script) -> Iterator[str]:
    return (source.place(call.lineno) for source in script.sources.values() for call in trainer_calls(source.tree))


def _home(function: Any, source: str) -> str:
    file = Path(getattr(getattr(function, "__code__", None), "co_filename", source))
    return shlex.quote(str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file))


def _data_in_arguments(script: Script) -> str | None:
    return next((each for each in script.request.arguments if each.endswith((".jsonl", ".csv", ".parquet"))), None)


def _label(expression: str) -> str:
    try:
        return label_of(ast.parse(expression.strip(), mode="eval").body)
    except SyntaxError:
        return "reward"  # Loading it says what is wrong.
