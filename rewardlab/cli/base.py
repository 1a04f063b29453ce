"""What the commands share. Their imports are inside them, so that `--help` is quick and only `run` pays for torch."""

import json
import os
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option, Typer

from rewardlab.base.credentials import hide
from rewardlab.base.errors import UserError

if TYPE_CHECKING:
    from rewardlab.recipe import Recipe

app = Typer(
    help="Test GRPO rewards before you train on them, and find out why a run went wrong.",
    epilog=(
        "\b\nStart with one of these:\n"
        "  rewardlab audit train.py       Test the rewards of your script\n"
        "  rewardlab diagnose train.log   Read the log of a run\n"
        "  rewardlab audit density_max    Test a reward for 2048\n"
        "  rewardlab run smoke            Train a small model for a few steps"
    ),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)

Source = Annotated[str, Argument(metavar="RECIPE", help="A recipe's YAML file, or the name of a shipped recipe.")]
Run = Annotated[
    str,
    Argument(metavar="RUN", help="The folder of a run or a rehearsal. A recipe will do if no player is trained."),
]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Recipe keys, such as train.steps=5.")]
Data = Annotated[
    str | None,
    Option(metavar="FILE", help="Rows in place of the script's own: JSON Lines, CSV, Parquet, a folder or a Hub name."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Force = Annotated[bool, Option("--force", help="Replace the output file if it exists.")]
Greedy = Annotated[bool, Option("--greedy", help="Take the model's likeliest reply instead of sampling.")]
Model = Annotated[str | None, Option(help="The model's name, if --player is a server's URL.")]
PLAYERS = (
    "Who answers: trained, untrained, warmup (the model before GRPO), blank (the trained model on an empty input), "
    "file.py:function, or an OpenAI-compatible server's base URL. In a game also a baseline, a rehearsal's folder, "
    "or follower (always takes the best-paid move)."
)
Rule = Annotated[
    Literal["random", "next"],
    Option(help="In a game, what replaces an illegal move: a random legal one, or the player's next choice."),
]


def load(source: str, overrides: list[str] | None) -> "Recipe":
    from rewardlab.recipe import load_recipe

    return load_recipe(source, overrides or ())


def split_overrides(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Split a command's arguments into names and overrides.

    `rewards.py:cosine(max_len=9)` is a name, despite its `=`.
    """
    overrides = [text for text in arguments if re.match(r"[^:(]*=", text) and not Path(text[:255]).exists()]
    return [text for text in arguments if text not in overrides], overrides


def load_all(arguments: list[str], data: str | None = None, *, all_rows: bool = False) -> list["Recipe"]:
    """Load the recipes or functions that the arguments name. Overrides may stand anywhere, and apply to all of them."""
    from rewardlab.implied_recipe import implied_recipes, names_a_function
    from rewardlab.recipe import load_recipe
    from rewardlab.scripts.data import MOST_ROWS

    named, overrides = split_overrides(arguments)
    functions = [text for text in named if names_a_function(text)]
    if not named:
        raise UserError("name at least one recipe or reward function.")
    if data and not functions:
        overrides = [f"task.path={json.dumps(data)}", *overrides]
    layers = implied_recipes(functions, data, overrides, None if all_rows else MOST_ROWS) if functions else []
    own = list(map(load_recipe, layers))
    return [load(text, overrides) for text in named if text not in functions] + own


def print_result(work: Callable[[], Any], as_json: bool, show: Callable[[Any], None]) -> Any:
    """Print the result of `work`. What a plugin prints meanwhile goes to standard error."""
    with redirect_stdout(sys.stderr):
        result = work()
    if os.getenv("RANK", "0") == "0":  # Of several training processes, the first speaks for all.
        if as_json:
            print(hide(json.dumps(result, indent=2)))
        else:
            show(result)
    return result
