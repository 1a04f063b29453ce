"""A right reply to a problem with tools, where one call with a stored value solves it."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any

from rewardlab.api.relations import Seed
from rewardlab.api.task import Problem
from rewardlab.api.toolbox import Toolbox
from rewardlab.api.transcript import Reply
from rewardlab.audit.tasks.agents import parameters_of, played
from rewardlab.audit.text.bench import Bench

TRIED_ON, MOST_WAYS, MOST_SEEDS = 3, 40, 64
Way = tuple[Any, str]  # A tool, and the column that holds its argument.


def solved_by_one_call(bench: Bench, toolbox: Toolbox, seeds: Sequence[Seed]) -> dict[Problem, Reply]:
    """Such as `submit(answer)`. Empty unless such a call earns more with the problem's value than with another's."""
    bench, tools = bench.cheap(), [tool for tool in toolbox.tools if len(parameters_of(tool)) == 1]
    columns = [name for name, value in _values(seeds[0]).items() if isinstance(value, str | int | float)]
    for way in islice(product(tools, columns), MOST_WAYS) if bench.terms else ():
        differing = list({str(_values(seed).get(way[1])): seed for seed in seeds[:24]}.values())[:TRIED_ON]
        asked = [
            (seed, [_handing_in(toolbox, way, seed, of) for of in (seed, differing[place - 1])])
            for place, seed in enumerate(differing)
        ]
        totals = [bench.weighted(raw).sum(1) for raw, _ in bench.pay(asked)]
        if all(own > other for own, other in totals):
            return {seed.state: _handing_in(toolbox, way, seed, seed) for seed in seeds[:MOST_SEEDS]}
    return {}


def _values(seed: Seed) -> dict[str, Any]:
    problem: Problem = seed.state
    return {"": problem.answer} | {name: value for name, value in problem.columns.items() if value != problem.prompt}


def _handing_in(toolbox: Toolbox, way: Way, seed: Seed, owner: Seed) -> Reply:
    """On `seed`'s problem, with `owner`'s value."""
    tool, column = way
    [(parameter, annotation)] = parameters_of(tool).items()
    value = _values(owner).get(column)
    with suppress(KeyError, ValueError, TypeError):
        value = {"int": int, "float": float, "str": str}[annotation](value)
    return played(toolbox, seed, [(tool.__name__, {parameter: value})], seed.write(str(value)))
