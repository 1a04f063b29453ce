"""An object that takes the place of anything while a script loads, and that no reward can use unnoticed."""

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from rewardlab.base.errors import UserError, describe
from rewardlab.scripts.script import Script

# `costly` is a model, a GPU or a trainer. `silent` only records, so rewards may use it. `failed` could not be made.
Kind = Literal["costly", "silent", "failed"]
TEXT = "stand_in"
_PIP_NAMES = {
    **{"sklearn": "scikit-learn", "cv2": "opencv-python", "yaml": "pyyaml", "bs4": "beautifulsoup4", "PIL": "pillow"},
    **{"dotenv": "python-dotenv", "absl": "absl-py", "skimage": "scikit-image", "Levenshtein": "levenshtein"},
}
_CHANGES_NOTHING = re.compile("generate|save|print|push")


class Unavailable(UserError):
    """A reward uses something that is missing here, such as a package or the policy's weights."""


class _NotInherited(Unavailable, AttributeError):
    """A class works without a base that is missing, unless it needs an attribute of that base."""


def needs_package(error: ImportError) -> str:
    """Give the cause of a failed import and the way out, to follow the name of what needs it."""
    if not (isinstance(error, ModuleNotFoundError) and error.name):
        return f"needs an import that failed: {describe(error)}"
    if "." in error.name:
        return f"imports {error.name}, which is not there. Keep the file in its project's folders, or install that."
    package = _PIP_NAMES.get(error.name, error.name.replace("_", "-"))
    return f"imports {error.name}, which is neither installed nor beside it. If it is a package: pip install {package}"


class StandIn:
    """A stand-in accepts any attribute, call or arithmetic, and returns another.

    A reward that uses one gets `Unavailable`.

    If it has a way to `make` the real object, a reward gets that instead, made by the steps that the script took.
    `name` is the Hub name of a model.
    """

    def __init__(
        self, script: Script, kind: Kind, cause: str, make: Callable[[], Any] | None = None, name: str | None = None
    ) -> None:
        vars(self).update(_script=script, _kind=kind, _cause=cause, _make=make, _name=name)
        vars(self).update(_made=[], _origins=[], _changes=[], _attribute="")

    def _then(self, step: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Take a step from the real object: now for a reward, or else whenever a reward needs the result."""

        def make() -> Any:
            return step(*map(real, (self, *arguments)), **{key: real(value) for key, value in keywords.items()})

        if not self._is_inert:
            return make()
        origins = [each for each in (self, *arguments, *keywords.values()) if isinstance(each, StandIn)]
        name = next(filter(None, (each._name for each in origins)), None)
        result = StandIn(self._script, self._kind, self._cause, self._make and make, name)
        result._origins.extend(origins if self._kind != "silent" else ())
        return result

    @property
    def _is_inert(self) -> bool:
        return bool(self._script.is_loading or self._kind == "silent")

    def _as_plain(self, convert: Callable[[Any], Any], value: Any) -> Any:
        """Make the method that converts a stand-in to a bool, a number, text or a list.

        The result is an ordinary value.
        """
        if not self._is_inert:
            return convert(real(self))
        if self._kind == "failed" and not any(self._cause in gap for gap in self._script.gaps):
            self._script.gaps[self._cause] = None
        return value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            if name in ("__version__", "__name__"):
                return "0" if name == "__version__" else TEXT
            raise AttributeError(name)
        result = self._then(getattr, name)
        if self._is_inert:
            vars(result)["_attribute"] = name
        return result

    def __setattr__(self, name: str, value: Any) -> None:
        self._change(self._then(setattr, name, value))
        vars(self)[name] = value

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        is_decorator = len(arguments) == 1 and not keywords and type(arguments[0]).__name__ in ("function", "type")
        if self._is_inert and is_decorator:
            return self._as_plain(bool, arguments[0])
        result = self._then(operator.call, *arguments, **keywords)
        if self._is_inert and self._attribute == "from_pretrained":
            given = [each for each in (*arguments, *keywords.values()) if isinstance(each, str)]
            vars(result)["_name"] = result._name or next(iter(given), None)
        elif self._is_inert and self._attribute and self._origins and not _CHANGES_NOTHING.search(self._attribute):
            self._origins[0]._change(result)
        return result

    def _change(self, step: Any) -> None:
        if self._script.is_loading and self._make:
            self._changes.append(step)
            for owner in self._origins if self._attribute else ():  # As in `model.config.pad_token_id = 0`.
                owner._change(step)

    def __mro_entries__(self, bases: object) -> tuple[type]:
        def inherited(_: object, name: str) -> Any:
            if name.startswith("_") or not self._is_inert:
                raise _NotInherited(self._cause)
            return getattr(self, name)

        return (type(TEXT, (), {"__init__": lambda *_, **__: None, "__getattr__": inherited}),)

    def __enter__(self) -> Any:
        return self._then(lambda value: value.__enter__())

    def __exit__(self, *error: object) -> Any:
        return False if self._is_inert else real(self).__exit__(*error)

    def __iter__(self) -> Iterator[Any]:
        return self._as_plain(iter, iter(()))  # type: ignore[no-any-return]

    def __bool__(self) -> bool:
        return bool(self._as_plain(bool, self._kind != "silent"))

    def __format__(self, specification: str) -> str:
        return str(self._as_plain(lambda value: format(value, specification), TEXT))

    def __instancecheck__(self, value: object) -> bool:
        return bool(self._as_plain(lambda kind: isinstance(value, kind), False))

    def __eq__(self, other: object) -> bool:
        return bool(self is other or (not self._is_inert and real(self) == other))

    def __hash__(self) -> int:
        return id(self) if self._is_inert else hash(real(self))

    def __repr__(self) -> str:
        return TEXT

    def __deepcopy__(self, memo: object) -> "StandIn":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (TEXT,)  # `datasets` pickles a mapped function, with all that it uses, to name its result.


def _add_operators() -> None:
    def step(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *others: self._then(function, *others)

    def conversion(convert: Callable[[Any], Any], value: Any) -> Callable[..., Any]:
        return lambda self, *_: self._as_plain(convert, value)

    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "or", "and"):
        function = getattr(operator, f"__{name}__")
        setattr(StandIn, f"__{name}__", step(function))
        setattr(StandIn, f"__r{name}__", step(lambda right, left, function=function: function(left, right)))
    for name in ("getitem", "setitem", "contains", "neg", "lt", "le", "gt", "ge"):
        setattr(StandIn, f"__{name}__", step(getattr(operator, name)))
    conversions: dict[str, Any] = {
        "str": (str, TEXT),
        "fspath": (str, TEXT),
        "len": (len, 1),
        "index": (int, 1),
        "float": (float, 1.0),
    }
    for name, (convert, value) in {**conversions, "round": (round, 1)}.items():
        setattr(StandIn, f"__{name}__", conversion(convert, value))


_add_operators()


def real(value: Any) -> Any:
    """Return the object that a stand-in is in the place of, or raise `Unavailable`."""
    if not isinstance(value, StandIn):
        return value
    if not value._made:
        try:
            if not value._make:
                raise Unavailable(value._cause)
            value._made.append(value._make())
            for change in value._changes:
                real(change)
        except Exception as error:
            cause = (
                str(error)
                if isinstance(error, Unavailable)
                else f"it uses a model that did not load: {describe(error)}"
            )
            vars(value).update(_made=[], _make=None, _cause=cause)
            value._script.touched.append(cause)
            raise Unavailable(cause) from None
    return value._made[0]


def mark_as_policy(value: Any) -> None:
    """Mark a model as the one that trains, so that it is never loaded for a reward.

    An untrained copy would pay differently.
    """
    if isinstance(value, StandIn) and value._name:
        vars(value).update(_make=None, _cause="it uses the policy's weights, which only a training has.")
        for origin in value._origins:
            mark_as_policy(origin)


def cause_of(value: StandIn) -> str:
    return str(value._cause)


def kind_of(value: StandIn) -> Kind:
    return value._kind  # type: ignore[no-any-return]


def model_name(model: Any) -> str | None:
    if isinstance(model, StandIn):
        return model._name  # type: ignore[no-any-return]
    return model if isinstance(model, str) else getattr(getattr(model, "config", None), "_name_or_path", None)
