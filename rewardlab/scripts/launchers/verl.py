"""Read the set-up from the arguments of verl's `main_ppo`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from rewardlab.base.errors import UserError
from rewardlab.scripts.interpreter import Interpreter
from rewardlab.scripts.launchers.paths import found_here
from rewardlab.scripts.script import Setup
from rewardlab.scripts.trainers import begin_training, labelled

_SETTINGS = {
    "actor_rollout_ref.rollout.n": "num_generations",
    "data.max_response_length": "max_completion_length",
    "actor_rollout_ref.rollout.temperature": "temperature",
    "actor_rollout_ref.actor.optim.lr": "learning_rate",
}
# What adds to the reward outside its function, by the end of its key.
_ADDITIONS = {
    "reward_model.enable": "a reward model",
    "overlong_buffer.enable": "a penalty for long replies",
    "overlong_buffer_cfg.enable": "a penalty for long replies",
    "multi_turn.enable": "tools",
    "custom_cls.path": "a dataset class of its own",
}


def read(interpreter: Interpreter, arguments: Sequence[str]) -> None:
    script, keys = interpreter.script, _keys(arguments)

    def given(ending: str) -> Any:
        return next((value for key, value in keys.items() if f".{key}".endswith(f".{ending}")), None)

    if given("worker.reward.reward_function") or given("config"):
        raise UserError(
            f"{script.launched_at}: this starts EasyR1, whose launchers are not read. Name the reward and the data "
            f"instead: rewardlab audit {given('worker.reward.reward_function') or 'FILE.py:FUNCTION'} --data FILE"
        )
    if path := given("custom_reward_function.path"):
        name = given("custom_reward_function.name") or "compute_score"
        function = vars(interpreter.run(found_here(script, path), as_main=False)).get(name)
        if function is None:
            raise UserError(f"{script.launched_at}: {path} has no function {name}.")
    else:
        function = _default_reward(interpreter)
    options = {
        key.rpartition(".")[2]: value for key, value in keys.items() if "custom_reward_function.reward_kwargs." in key
    }
    files = given("data.train_files")
    files = files if isinstance(files, list) else [files] if files else []
    rewards = labelled([partial(function, **options) if options else function])
    setup = Setup("verl", "verl", rewards, [1.0], list(map(str, files)), given("data.prompt_key") or "prompt")
    setup.model, setup.place = given("actor_rollout_ref.model.path"), script.launched_at
    setup.train = {ours: value for theirs, ours in _SETTINGS.items() if isinstance(value := given(theirs), int | float)}
    setup.train |= {"scale_rewards": "none"} if given("norm_adv_by_std_in_grpo") is False else {}
    setup.term_keys = {"with_prompt": _passes_the_prompt()}
    setup.left_out = [f"verl is given {what}, which is left out." for key, what in _ADDITIONS.items() if given(key)]
    manager = given("reward_manager.name") or given("reward_manager")
    if manager not in (None, "naive", "prime", "batch", "dapo"):
        setup.left_out.append(f"the reward manager `{manager}` was not run. The function is called as `naive` would.")
    script.setups.append(setup)
    begin_training(script, setup)


def _keys(arguments: Sequence[str]) -> dict[str, Any]:
    """Read Hydra's overrides, on top of the file that `--config-name` names if that is the project's own."""
    line, keys = " ".join(arguments), dict[str, Any]()
    folder, name = (re.search(rf"--config-{part}[= ](\S+)", line) for part in ("(?:path|dir)", "name"))
    if folder and name and (file := Path(folder[1], name[1]).with_suffix(".yaml")).is_file():
        keys = _flat(YAML(typ="safe").load(file))
    for key, _, text in (word.partition("=") for word in arguments if re.match(r"\+*\w[\w.]*=", word)):
        value: Any = text
        with suppress(YAMLError):
            value = YAML(typ="safe").load(text)
        keys |= _flat({key.lstrip("+"): value})
    return keys


def _flat(section: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in section.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def _default_reward(interpreter: Interpreter) -> Any:
    """Find verl's default reward, which picks a grader by each row's `data_source`.

    Forks of verl add their graders to it.
    """
    script = interpreter.script
    try:
        graders = interpreter.builtins["__import__"]("verl.utils.reward_score", None, None, ["__name__"])
    except ImportError:
        raise UserError(
            f"{script.launched_at}: it uses verl's own graders. Run the command at the top of your checkout of verl, "
            "or type: pip install --no-deps verl"
        ) from None
    for name in ("default_compute_score", "_default_compute_score"):
        if hasattr(graders, name):
            return getattr(graders, name)
    files = sorted(file.name for file in Path(graders.__path__[0]).glob("[a-z]*.py"))
    raise UserError(
        f"{script.launched_at}: this version of verl picks its grader inside the trainer. Name one of "
        f"{', '.join(files)}, as in: rewardlab audit verl/utils/reward_score/FILE.py --data FILE"
    )


def _passes_the_prompt() -> bool:
    """Tell whether this checkout of verl passes the prompt and the reply as one text, as it did in early 2025."""
    files = [Path("verl/workers/reward_manager/naive.py"), Path("verl/trainer/main_ppo.py")]
    return any(b"cat((valid_prompt_ids, valid_response_ids" in file.read_bytes() for file in files if file.is_file())
