"""Read the set-up from the arguments of `swift rlhf`."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from rewardlab.scripts.interpreter import Interpreter
from rewardlab.scripts.launchers.paths import found_here, nearest
from rewardlab.scripts.script import Script, Setup
from rewardlab.scripts.trainers import begin_training

# ms-swift 4.6's defaults, for the settings that its own rewards read.
_DEFAULTS = {
    **{"num_generations": 8, "max_completion_length": 512, "repetition_n_grams": 3, "repetition_max_penalty": -1.0},
    **{"cosine_min_len_value_wrong": -0.5, "cosine_max_len_value_wrong": 0.0},
    **{"cosine_min_len_value_correct": 1.0, "cosine_max_len_value_correct": 0.5},
}
_SETTINGS = ("num_generations", "max_completion_length", "temperature", "learning_rate", "beta")


class _Arguments(SimpleNamespace):
    def __getattr__(self, name: str) -> None:
        if name.startswith("_"):
            raise AttributeError(name)


def read(interpreter: Interpreter, arguments: Sequence[str]) -> None:
    script, flags = interpreter.script, _flags(arguments)
    if flags.get("rlhf_type") != ["grpo"]:
        return
    _add_built_in_rewards(interpreter)
    for name in flags.get("external_plugins", ()):
        interpreter.run(found_here(script, name), as_main=False)
    values = _DEFAULTS | {key: _typed(words[0]) if len(words) == 1 else words for key, words in flags.items()}
    setup = registered_setup(
        script, flags.get("reward_funcs", []), values, list(map(float, flags.get("reward_weights", ())))
    )
    setup.dataset = [name.partition("#")[0] for name in flags.get("dataset", ())]
    setup.model, setup.place = next(iter(flags.get("model", ())), None), script.launched_at
    setup.train = {key: values[key] for key in _SETTINGS if key in values}
    setup.left_out += [f"`--{key}` is left out." for key in ("reward_model", "multi_turn_scheduler") if key in flags]
    if system := " ".join(flags.get("system", ())):
        file = nearest(system) if system.endswith(".txt") else None
        setup.system_prompt = file.read_text(encoding="utf-8") if file else None if system.endswith(".txt") else system
        setup.left_out += [] if setup.system_prompt else [f"the system prompt is in {system}, which is not here."]
    script.setups.append(setup)
    begin_training(script, setup)


def registered_setup(
    script: Script, names: Sequence[str], values: dict[str, Any], weights: Sequence[float] = ()
) -> Setup:
    """Build the rewards of these names from the table `orms`, as ms-swift does."""
    settings = _Arguments(**{"cosine_max_len": values.get("max_completion_length")} | _DEFAULTS | values)
    setup = Setup("ms-swift", "swift", {}, [], prompt_column=None)
    for name, weight in zip(names, weights or [1.0] * len(names), strict=False):
        if name not in script.swift_rewards:
            setup.left_out.append(
                f"no plugin has the reward `{name}`. If it is ms-swift's own: pip install --no-deps ms-swift"
            )
            continue
        try:
            setup.rewards[name] = script.swift_rewards[name](args=settings)
        except TypeError:  # Before version 4, a reward was built with no arguments.
            setup.rewards[name] = script.swift_rewards[name]()
        setup.weights.append(weight)
    return setup


def _flags(arguments: Sequence[str]) -> dict[str, list[str]]:
    flags: dict[str, list[str]] = {}
    words: list[str] = []
    for word in arguments:
        if word.startswith("--"):
            key, equals, value = word[2:].partition("=")
            flags[key] = words = [value] if equals else []
        else:
            words.append(word)
    for file in (word for word in arguments if word.endswith((".yaml", ".yml")) and Path(word).is_file()):
        stored = YAML(typ="safe").load(Path(file)) if file == arguments[0] or [file] == flags.get("config") else {}
        flags = {
            key: list(map(str, each if isinstance(each, list) else [each])) for key, each in stored.items()
        } | flags
    return flags


def _typed(word: str) -> Any:
    with suppress(YAMLError):
        return YAML(typ="safe").load(word)
    return word


def _add_built_in_rewards(interpreter: Interpreter) -> None:
    """Run the one file of ms-swift that has them, from a checkout or an installed copy."""
    spec = PathFinder.find_spec("swift")
    folders = [Path("swift").absolute(), *map(Path, (spec and spec.submodule_search_locations) or ())]
    files = (folder / part / "orm.py" for folder in folders for part in ("rewards", "plugin"))
    if file := next((file for file in files if file.is_file()), None):
        interpreter.script.swift_rewards.update(interpreter.run(file, as_main=False).orms)
