"""The commands. Their imports are inside them, so that `--help` is quick and only `run` pays for torch."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

from rewardlab.errors import UserError

if TYPE_CHECKING:
    from rewardlab.recipe import Recipe

app = Typer(
    help="Design GRPO rewards, and learn what they teach before the GPU is spent.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)

Source = Annotated[str, Argument(metavar="RECIPE", help="A recipe file, or the name of a shipped recipe.")]
Run = Annotated[str, Argument(metavar="RUN", help="A run folder, or a recipe for players that need no training.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Overrides, such as train.steps=5.")]
Json = Annotated[bool, Option("--json", help="Print JSON alone.")]
Force = Annotated[bool, Option("--force", help="Replace the output file if it exists.")]
Greedy = Annotated[bool, Option("--greedy", help="Take the model's likeliest reply instead of sampling.")]
Model = Annotated[str | None, Option(help="The model to ask a server for.")]
PLAYERS = (
    "trained, untrained, blank, follower, a baseline, file.py:function, or an OpenAI-compatible server's base URL."
)
Rule = Annotated[
    Literal["random", "next"],
    Option(help="Play a random legal move for an illegal one, or the player's likeliest legal one."),
]


class Kind(StrEnum):
    reward = "reward"
    game = "game"
    renderer = "renderer"


def _load(source: str, overrides: list[str] | None) -> "Recipe":
    from rewardlab.recipe import load_recipe

    return load_recipe(source, overrides or ())


def _load_all(arguments: list[str]) -> list["Recipe"]:
    """Recipes and overrides in any order. The overrides apply to all."""
    overrides = [text for text in arguments if "=" in text and not Path(text[:255]).exists()]
    if len(overrides) == len(arguments):
        raise UserError("name at least one recipe.")
    return [_load(text, overrides) for text in arguments if text not in overrides]


def _print(work: Callable[[], Any], as_json: bool, show: Callable[[Any], None]) -> Any:
    """Print the result of `work`. What a plugin prints meanwhile goes to standard error."""
    with redirect_stdout(sys.stderr):
        result = work()
    if os.getenv("RANK", "0") == "0":  # Of several training processes, the first speaks for all.
        if as_json:
            print(json.dumps(result, indent=2))
        else:
            show(result)
    return result


@app.command()
def plugins(
    name: Annotated[str | None, Argument(help="Show this plugin in full.")] = None, as_json: Json = False
) -> None:
    """List the installed games, renderers and rewards."""
    from rewardlab.cli import show
    from rewardlab.registry import list_plugins

    _print(lambda: list_plugins(name), as_json, show.plugin_details if name else show.plugins)


@app.command()
def new(
    name: Annotated[str, Argument(help="The folder and package, such as corner-bonus.")],
    kind: Annotated[Kind, Option(help="What the plugin offers.")] = Kind.reward,
) -> None:
    """Write an installable plugin package with a recipe and tests."""
    from rewardlab.cli import show
    from rewardlab.scaffold import new_plugin

    show.new_plugin(new_plugin(name, kind.value))


@app.command()
def validate(recipe: Source, overrides: Overrides = None, as_json: Json = False) -> None:
    """Check a recipe without loading a model, and print it resolved."""
    from rewardlab import training
    from rewardlab.cli import show

    _print(lambda: training.validate(_load(recipe, overrides)), as_json, show.recipe)


@app.command()
def schema() -> None:
    """Print the JSON Schema of recipes, for editors."""
    from rewardlab.recipe import recipe_schema

    print(json.dumps(recipe_schema(), indent=2))


@app.command()
def check(recipe: Source, overrides: Overrides = None, as_json: Json = False) -> None:
    """Run the conformance checks on a recipe's game, renderer and rewards."""
    from rewardlab.cli import show
    from rewardlab.testing import check_recipe

    results = _print(lambda: check_recipe(_load(recipe, overrides)), as_json, show.checks)
    raise Exit(any(result["failure"] for result in results))


@app.command()
def dataset(
    recipe: Source,
    out: Annotated[Path, Option(help="A new or empty folder.")],
    overrides: Overrides = None,
    images: Annotated[bool, Option(help="Also write images and prompts.")] = True,
) -> None:
    """Write a recipe's boards as JSON Lines and images."""
    from rewardlab.boards import write_dataset
    from rewardlab.cli import show

    sizes = write_dataset(_load(recipe, overrides), out, images=images)
    show.say(f"Wrote {sizes['train']:,} training and {sizes['test']:,} held-out boards to {out}.")


@app.command()
def score(
    recipe: Source,
    source: Annotated[Path, Argument(help='JSON Lines of {"state", "completion"}, or a run folder.')],
    overrides: Overrides = None,
) -> None:
    """Score replies, or an old run's moves, and print a JSON line for each."""
    from rewardlab.rescoring import score_replies

    results = sys.stdout
    with redirect_stdout(sys.stderr):
        for line in score_replies(_load(recipe, overrides), source):
            print(json.dumps(line), file=results)


@app.command()
def audit(
    arguments: Annotated[list[str], Argument(metavar="RECIPE... [KEY=VALUE]...", help="Overrides apply to all.")],
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if a hack is found.")] = False,
    as_json: Json = False,
) -> None:
    """Find what rewards prefer, how well that plays, and how they can be hacked."""
    from rewardlab.audit import audit
    from rewardlab.cli import show

    results = _print(lambda: audit(*_load_all(arguments)), as_json, show.audits)
    raise Exit(strict and any(result["hacks"] for result in results))


@app.command()
def rehearse(
    recipe: Source,
    overrides: Annotated[
        list[str] | None,
        Argument(metavar="[RECIPE]... [KEY=VALUE]...", help="Recipes to compare it with, and overrides for all."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a tiny policy with GRPO across seeds, to see what a reward can teach."""
    from rewardlab.cli import show
    from rewardlab.rehearse import compare, rehearse

    with redirect_stdout(sys.stderr):
        recipes = _load_all([recipe, *(overrides or ())])
    if len(recipes) > 1:
        _print(lambda: compare(*recipes), as_json, show.comparison)
    else:
        _print(lambda: rehearse(recipes[0]), as_json, show.rehearsal)


@app.command()
def run(
    recipe: Source,
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="The run folder. By default a new one under runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the folder's last checkpoint.")] = False,
    as_json: Json = False,
) -> None:
    """Train a real model with TRL's GRPO."""
    from rewardlab import training
    from rewardlab.cli import show

    _print(lambda: training.run(_load(recipe, overrides), out, resume=resume), as_json, show.run)


@app.command("eval")
def evaluate(
    run: Run,
    overrides: Overrides = None,
    player: Annotated[list[str] | None, Option(help=f"{PLAYERS} Repeatable.")] = None,
    games: Annotated[int, Option(min=1, max=100_000, help="Games for each player.")] = 16,
    greedy: Greedy = False,
    illegal: Rule = "random",
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Play full games with a model, beside the baselines and on the same seeds."""
    from rewardlab.cli import show
    from rewardlab.evaluation import evaluate

    _print(
        lambda: evaluate(
            run, overrides or (), players=player or (), games=games, greedy=greedy, illegal=illegal, model=model
        ),
        as_json,
        show.evaluation,
    )


@app.command()
def play(
    run: Run,
    overrides: Overrides = None,
    player: Annotated[str | None, Option(help=PLAYERS)] = None,
    moves: Annotated[int, Option(min=1, max=2_000, help="Stop after this many moves.")] = 100,
    median_of: Annotated[int, Option(min=1, max=1_000, help="Play this many games, and show the median one.")] = 1,
    out: Annotated[Path | None, Option(help="Also write the game as a GIF.")] = None,
    greedy: Greedy = False,
    illegal: Rule = "random",
    model: Model = None,
    force: Force = False,
) -> None:
    """Watch one game, with each move's reasoning and rewards."""
    from rewardlab.cli import show
    from rewardlab.evaluation import play

    rules: dict[str, Any] = {"greedy": greedy, "illegal": illegal, "model": model, "median_of": median_of}
    show.live(play(run, overrides or (), player=player, moves=moves, out=out, force=force, **rules))
    if out:
        show.say(f"Wrote {out}.")


@app.command()
def sweep(
    file: Annotated[str, Argument(metavar="SWEEP", help="A sweep file, or the name of a shipped sweep.")],
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="The sweep's folder. By default runs/sweep-NAME.")] = None,
    as_json: Json = False,
) -> None:
    """Try a grid of overrides across seeds, and rank it. Run it again to resume."""
    from rewardlab.cli import show
    from rewardlab.sweep import sweep

    result = _print(lambda: sweep(file, overrides or (), out=out), as_json, show.sweep)
    raise Exit(bool(result["failed"]))


@app.command()
def report(
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="Run folders, sweep folders, or saved --json output.")
    ],
    out: Annotated[Path, Option(help="The page to write.")] = Path("report.html"),
    force: Force = False,
) -> None:
    """Write one self-contained page about runs, audits or sweeps."""
    from rewardlab.cli import show
    from rewardlab.report import write_report

    write_report(paths, out, force=force)
    show.say(f"Wrote {out}.")
