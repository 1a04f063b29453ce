"""What a project's own code gets when it imports a library. Other libraries get the real ones."""

import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from rewardlab.scripts import data, trainers
from rewardlab.scripts.script import Script
from rewardlab.scripts.stand_in import StandIn
from rewardlab.scripts.tokenizers import load_tokenizer

# They only record or show, and fail or go online unless they have been set up.
_TRACKERS = {"wandb", "weave", "swanlab", "mlflow", "trackio", "comet_ml", "neptune", "clearml", "aim", "codecarbon"}
_SILENT = {*_TRACKERS, "tensorboardX", "loguru", "atexit", "torch.utils.tensorboard", "google.colab", "kaggle_secrets"}
_COSTLY = {"unsloth", "unsloth_zoo", "vllm", "peft", "bitsandbytes", "deepspeed", "flash_attn", "liger_kernel", "ray"}
_GENERATES = r"\w+(ForCausalLM|ConditionalGeneration|ImageTextToText|Vision2Seq|Seq2SeqLM|MultimodalLM|LMHeadModel)\w*"
_DEMANDS_CUDA = re.compile(r"(not|assert)\s+torch\.cuda\.is_available|is_available\(\)\s*(==|is)\s*False")


class Library(ModuleType):
    """A library, or a module of one, with some names replaced. It is imported only if another name is read."""

    def __init__(self, script: Script, name: str) -> None:
        super().__init__(name)
        self._script = script

    def __getattr__(self, name: str) -> Any:
        script, whole, top = self._script, f"{self.__name__}.{name}", self.__name__.partition(".")[0]
        if whole in _SILENT:
            return StandIn(script, "silent", "")
        for pattern, replace in _REPLACED.get(top, {}).items():
            if re.fullmatch(pattern, name):
                vars(self)[name] = replace(script, self.__name__, name)
                return vars(self)[name]
        if top in _COSTLY:
            return _costly(script, self.__name__, name)
        value = _real(self.__name__, name)
        is_part = isinstance(value, ModuleType) and value.__name__ == whole and top != "torch"
        return Library(script, whole) if is_part else value


def library_for(script: Script, name: str, *, whole: bool) -> Any:
    """Return what `import name` gives, or None if that is the real library. `whole` is for `from name import …`."""
    top = name.partition(".")[0]
    if top in _SILENT or (whole and any(f"{name}.".startswith(f"{each}.") for each in _SILENT)):
        script.stood_in.update({top: None} if top in _TRACKERS else {})
        return StandIn(script, "silent", "")
    if top == "datasets":
        data.set_up_datasets(script)
    if top == "torch" and name != top:
        return _Cuda(script) if whole and name == "torch.cuda" else None if whole else Library(script, top)
    return Library(script, name if whole else top) if top in _REPLACED or top in _COSTLY else None


def _real(module: str, name: str) -> Any:
    try:
        return getattr(import_module(module), name)
    except AttributeError as error:
        try:
            return import_module(f"{module}.{name}")
        except ModuleNotFoundError:
            raise error from None


def _costly(script: Script, module: str, name: str) -> Any:
    if name.startswith("__"):
        return getattr(StandIn(script, "costly", ""), name)
    top = module.partition(".")[0]
    script.stood_in["the policy's weights" if top == "transformers" else top if top in _COSTLY else name] = None
    return StandIn(script, "costly", f"it uses {module}.{name}, which is not run here.", partial(_real, module, name))


def _silent(script: Script, module: str, name: str) -> Any:
    script.stood_in["logins and uploads"] = None
    return StandIn(script, "silent", "")


def _trainer(script: Script, module: str, name: str) -> Any:
    return trainers.trainer_class(script, name)


def _settings(script: Script, module: str, name: str) -> Any:
    try:
        return trainers.lenient_settings(_real(module, name))
    except (AttributeError, ImportError):  # Another version's.
        return trainers.lenient_settings(_real("transformers", "TrainingArguments"))


def _parser(script: Script, module: str, name: str) -> Any:
    return trainers.lenient_parser(script, _real(module, name))


def _tokenizer_class(script: Script, module: str, name: str) -> Any:
    def from_pretrained(pretrained_model_name_or_path: Any, *more: Any, **options: Any) -> Any:
        return load_tokenizer(script, name, pretrained_model_name_or_path, *more, **options)

    return type(name, (), {"from_pretrained": staticmethod(from_pretrained)})


def _pipeline(script: Script, module: str, name: str) -> Any:
    def pipeline(task: Any = None, *more: Any, **options: Any) -> Any:
        maker = _costly(script, module, name) if "generation" in str(task) else _real(module, name)
        return maker(task, *more, **options)

    return pipeline


def _unsloth_model(script: Script, module: str, name: str) -> Any:
    loader = _costly(script, module, name)
    load_model = loader.from_pretrained

    def from_pretrained(model_name: Any = None, *more: Any, **options: Any) -> tuple[Any, Any]:
        kind = "AutoProcessor" if "Vision" in name else "AutoTokenizer"
        return load_model(model_name, *more, **options)[0], load_tokenizer(script, kind, model_name)

    vars(loader)["from_pretrained"] = from_pretrained
    return loader


def _first_argument(script: Script, module: str, name: str) -> Any:
    return lambda *given, **named: next(iter([*given, *named.values()]))


def _download(script: Script, module: str, name: str) -> Any:
    """Replace a model's download with one that returns its name.

    The weights are then fetched only if a reward needs them.
    """

    def download(repo_id: str, **options: Any) -> Any:
        return _real(module, name)(repo_id, **options) if options.get("repo_type") == "dataset" else repo_id

    return download


def _hub_client(script: Script, module: str, name: str) -> Any:
    class Client(_real(module, name)):  # type: ignore[misc]
        def __getattribute__(self, method: str) -> Any:
            return _silent(script, module, name) if re.fullmatch(_UPLOADS, method) else super().__getattribute__(method)

    return Client


class _Cuda:
    """A stand-in for `torch.cuda`.

    It reports a GPU only to a line that demands one, so a line that picks a device gets the CPU.
    """

    def __init__(self, script: Script) -> None:
        self._script = script

    def __getattr__(self, name: str) -> Any:
        script, cuda = self._script, import_module("torch.cuda")
        if not script.is_loading or name.startswith("__") or name.endswith("Error"):
            return getattr(cuda, name)
        if name == "is_available":
            line = script.line_at(next(script.own_frames()))
            return lambda: bool(_DEMANDS_CUDA.search(line) or cuda.is_available())
        script.stood_in["CUDA"] = None
        answers = {"device_count": 1, "current_device": 0, "get_device_capability": (8, 0), "is_bf16_supported": True}
        return (lambda *_, **__: answers[name]) if name in answers else StandIn(script, "costly", "it uses the GPU.")


def _swift(script: Script, module: str, name: str) -> Any:
    """Provide ms-swift's table of rewards, and the base classes for its entries."""

    def start(reward: Any, args: Any = None, **_: object) -> None:
        reward.args = args

    base = type(name, (), {"__init__": start})
    return {"orms": script.swift_rewards, "get_logger": StandIn(script, "silent", "")}.get(name, base)


_UPLOADS = r"\w*login|whoami|(upload|create|delete|update|move|merge)_\w+"
_REPLACED: dict[str, dict[str, Callable[[Script, str, str], Any]]] = {
    "trl": {
        r"\w+Trainer": _trainer,
        r"(?!Lora)\w+Config|ScriptArguments": _settings,
        "TrlParser": _parser,
        r"get_(peft|quantization)_config|get_kbit_device_map|AutoModel\w+|VLLMClient": _costly,
        "setup_chat_format": lambda *_: lambda model, tokenizer, **_: (model, tokenizer),
    },
    "transformers": {
        r"(Seq2Seq)?Trainer": _trainer,
        r"(Seq2Seq)?TrainingArguments": _settings,
        "HfArgumentParser": _parser,
        f"{_GENERATES}|BitsAndBytesConfig": _costly,
        "Auto(Tokenizer|Processor)": _tokenizer_class,
        "pipeline": _pipeline,
    },
    "unsloth": {
        r"Fast\w+Model|FastModel": _unsloth_model,
        r"get_chat_template|standardize_\w+|train_on_responses_only": _first_argument,
        r"is_b\w+16_supported": lambda *_: lambda: True,
        r"Unsloth\w*Trainer": _trainer,
    },
    "swift": {"orms|ORM|AsyncORM|get_logger": _swift, r"(?!rewards$|plugin$|orm$)[A-Za-z]\w*": _costly},
    "torch": {"cuda": lambda script, *_: _Cuda(script)},
    "accelerate": {"Accelerator|PartialState|notebook_launcher": _costly},
    "datasets": {"load_dataset|load_from_disk": lambda script, _, name: data.dataset_loader(script, name)},
    "huggingface_hub": {_UPLOADS: _silent, "HfApi": _hub_client, "snapshot_download": _download},
    "getpass": {"getpass": _silent},
}
