"""TRL's and Transformers' trainers, which here only record what they are given, and their settings."""

import argparse
import inspect
import re
import sys
import threading
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import fields
from functools import cache
from itertools import count
from traceback import walk_stack
from typing import Any, NoReturn

from rewardlab.scripts.rewriting import GRPO_TRAINER, may_repeat, trainer_calls
from rewardlab.scripts.script import Script, Setup
from rewardlab.scripts.stand_in import StandIn, mark_as_policy, model_name

# The settings of `GRPOConfig` that a recipe's `train` has under the same name.
_SETTINGS = (
    *("num_generations", "max_completion_length", "scale_rewards", "multi_objective_aggregation", "loss_type"),
    *("learning_rate", "beta", "temperature"),
)


class Stop(BaseException):
    """The exception that ends the loading of a script. It is no Exception, so that the script does not catch it."""


def stop(script: Script) -> NoReturn:
    """End the loading here. The thread waits for good, as leaving would run the script's `finally` blocks."""
    # Inside an import it leaves all the same, as it holds the lock on that module's name.
    if not any("importlib" in frame.f_code.co_filename for frame, _ in walk_stack(None)):
        script.is_loading = False
        threading.Event().wait()
    raise Stop


def labelled(rewards: Iterable[Any]) -> dict[str, Any]:
    """Label each reward as TRL does in its logs. A reward model becomes its name."""
    found: dict[str, Any] = {}
    for reward in rewards:
        if isinstance(reward, str) or (not isinstance(reward, StandIn) and hasattr(reward, "named_parameters")):
            reward = model_name(reward) or reward
        inner = reward if isinstance(reward, StandIn) else getattr(reward, "func", reward)
        name = (
            reward.rpartition("/")[2] if isinstance(reward, str) else getattr(inner, "__name__", type(inner).__name__)
        )
        name = "reward" if name == "<lambda>" else "".join(each if each.isalnum() else "_" for each in name)
        found[next(label for n in count(1) if (label := name + f"_{n}" * (n > 1)) not in found)] = reward
    return found


def setup_of(trainer: str, given: Mapping[str, Any]) -> Setup:
    """Read the arguments of a trainer's constructor."""
    listed, config, factory = given.get("reward_funcs"), given.get("args"), given.get("environment_factory")
    rewards = labelled(listed if isinstance(listed, list | tuple) else [] if listed is None else [listed])
    weights = getattr(config, "reward_weights", None)
    known: dict[str, Any] = {
        key: value for key in _SETTINGS if isinstance(value := getattr(config, key, None), str | int | float)
    }
    if isinstance(scaled := known.get("scale_rewards"), bool):
        known["scale_rewards"] = "group" if scaled else "none"
    if isinstance(steps := getattr(config, "max_steps", None), int) and steps > 0:
        known["steps"] = steps
    if isinstance(rounds := getattr(config, "max_tool_calling_iterations", None), int):
        known["trl"] = {"max_tool_calling_iterations": rounds}
    setup = Setup(trainer, "trl", rewards, [1.0] * len(rewards), given.get("train_dataset"), train=known)
    setup.model, setup.tokenizer = model_name(given.get("model")), given.get("processing_class")
    setup.tools, setup.environment = list(given.get("tools") or ()), None if isinstance(factory, dict) else factory
    if isinstance(weights, StandIn):
        setup.left_out.append("the weights could not be read, so each is taken to be 1.")
    elif weights is not None:
        setup.weights = [float(weight) for weight in weights]
    if isinstance(factory, dict):
        setup.left_out.append("the trainer has several environments, and rewardlab takes only one.")
    if given.get("rollout_func") is not None:
        setup.left_out.append("`rollout_func` was not run, so the rewards lack the columns that it adds.")
    return setup


def record(script: Script, trainer: str, given: Mapping[str, Any]) -> Setup:
    script.setups.append(setup := setup_of(trainer, given))
    setup.place, sources = script.place(), list(script.sources.values())
    mark_as_policy(given.get("model"))
    script.may_train_again |= sum(len(trainer_calls(source.tree)) for source in sources) > 1 or any(
        may_repeat(sources, script.sources[frame.f_code.co_filename], frame.f_lineno) for frame in script.own_frames()
    )
    return setup


def begin_training(script: Script, setup: Setup) -> None:
    """Stop if this is the training that was asked for. An earlier one passes in no time."""
    script.trainings += 1
    if script.trainings >= script.request.trainer:
        script.setup = script.setup or setup
        stop(script)


def _note_later_changes(setup: Setup, trainer: Any) -> None:
    """Take in what a script has set on its trainer since building it, and the methods that it has overridden."""
    own = vars(trainer)
    setup.dataset = own.get("train_dataset")
    if not isinstance(weights := own.get("reward_weights"), StandIn | None):
        setup.weights = [float(weight) for weight in weights]
    if isinstance(listed := own.get("reward_funcs"), list) and labelled(listed) != setup.rewards:
        setup.left_out.append("the trainer's `reward_funcs` were changed after it was built.")
    for name in dir(trainer):
        if re.search("reward|advantage|_score_", name) and inspect.ismethod(getattr(trainer, name)):
            setup.left_out.append(f"the trainer's own method `{name}` was not run, and may change the rewards.")


def trainer_class(script: Script, name: str) -> type:
    def of_a_training(_: object, attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return getattr(StandIn(script, "costly", "it uses the trainer, which only a training has."), attribute)

    class TrainerType(type):
        __getattr__ = of_a_training  # Scripts patch the class's own methods.

    class Trainer(metaclass=TrainerType):
        __getattr__ = of_a_training

        def __init__(  # With TRL's parameters, as scripts look at the signature.
            self,
            model: Any = None,
            reward_funcs: Any = None,
            args: Any = None,
            train_dataset: Any = None,
            eval_dataset: Any = None,
            processing_class: Any = None,
            *more: Any,
            tools: Any = None,
            environment_factory: Any = None,
            rollout_func: Any = None,
            **others: Any,
        ) -> None:
            given = {key: value for key, value in locals().items() if key != "self" and value is not None}
            self._take(given, is_grpo=bool(GRPO_TRAINER.fullmatch(name)) or "reward_funcs" in others)

        def __init_subclass__(cls) -> None:
            """Record a project's own trainer of GRPO too. Its `__init__` and `train` would need the real model."""
            cls.train = Trainer.train  # type: ignore[method-assign]
            signature = inspect.signature(cls.__init__)
            if "__init__" in vars(cls) and "reward_funcs" in signature.parameters and not GRPO_TRAINER.fullmatch(name):
                cls.__init__ = lambda *given, **named: given[0]._take(signature.bind(*given, **named).arguments)  # type: ignore[method-assign]

        def _take(self, given: Mapping[str, Any], is_grpo: bool = True) -> None:
            vars(self).update(
                {key: value for key, value in given.items() if key != "model" or not isinstance(value, str)}
            )
            self._setup = record(script, type(self).__name__, given) if is_grpo else None

        def train(self, *_: object, **__: object) -> Any:
            if setup := vars(self).get("_setup"):
                _note_later_changes(setup, self)
                begin_training(script, setup)
            script.stood_in[f"the training of {type(self).__name__}"] = None
            return of_a_training(self, "result")

    Trainer.__name__ = Trainer.__qualname__ = name
    return Trainer


class _TakesAnyKey(type):
    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        known = {each.name for each in fields(cls) if each.init}  # type: ignore[arg-type]
        has_own_init = "__dataclass_fields__" not in vars(cls) and "__init__" in vars(cls)
        settings = super().__call__(*arguments, **{k: v for k, v in keywords.items() if k in known or has_own_init})
        vars(settings).update({key: value for key, value in keywords.items() if key not in known})
        return settings


@cache
def lenient_settings(real: type) -> type:
    """Make a class of settings take keys of other versions, and leave the hardware alone."""

    class Settings(real, metaclass=_TakesAnyKey):  # type: ignore[misc]
        distributed_state = _setup_devices = None
        device, n_gpu, world_size, process_index, local_process_index, should_log = "cpu", 1, 1, 0, 0, True

        def __post_init__(self) -> None: ...

        def __getattr__(self, name: str) -> None:
            if name.startswith("_"):
                raise AttributeError(name)

        def main_process_first(self, *_: object, **__: object) -> Any:
            return nullcontext()

    Settings.__name__ = Settings.__qualname__ = real.__name__
    return Settings


def lenient_parser(script: Script, real: type) -> type:
    """Make `TrlParser` or `HfArgumentParser` pass over the keys of other versions."""

    def passed_over(words: list[str]) -> list[str]:
        script.stood_in.update({f"the unknown setting {word}": None for word in words if word.startswith("--")})
        return []

    class Parser(real):  # type: ignore[misc]
        def parse_known_args(self, *arguments: Any, **keywords: Any) -> tuple[argparse.Namespace, list[str]]:
            known, others = super().parse_known_args(*arguments, **keywords)
            return known, passed_over(others)

        def set_defaults_with_config(self, **keywords: Any) -> list[str]:
            return passed_over(super().set_defaults_with_config(**keywords))

    return Parser


def held_back(script: Script) -> list[tuple[Any, str, Any]]:
    """List replacements for the methods of the real trainers that an installed package has imported."""

    def construct(trainer: Any, *arguments: Any, **keywords: Any) -> None:
        given = dict(zip(("model", "reward_funcs", "args", "train_dataset"), arguments, strict=False)) | keywords
        script.setup = record(script, type(trainer).__name__, given)
        stop(script)

    grpo = getattr(sys.modules.get("trl.trainer.grpo_trainer"), "GRPOTrainer", None)
    other = getattr(sys.modules.get("transformers.trainer"), "Trainer", None)
    return [each for each in ((grpo, "__init__", construct), (other, "train", lambda *_, **__: None)) if each[0]]
