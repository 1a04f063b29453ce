"""Every key of a recipe. The docstrings become the JSON Schema's help and docs/keys.md's tables."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.json_schema import SkipJsonSchema

from rewardlab.api.relations import Effect
from rewardlab.api.replies import FormatName
from rewardlab.base.credentials import without_secrets
from rewardlab.recipe.section import Count, Number, Rate, Section, Whole
from rewardlab.recipe.training_keys import Model, Train
from rewardlab.scripts.script import Convention, Request

OWN_PLAY = "own_play"
LARGEST = 3.4e38  # Of float32, in which TRL holds rewards.


def _has_an_answer(layout: str) -> str:
    if layout.count("{answer}") != 1:
        raise ValueError("must hold {answer} once")
    return layout


class Use(Section):
    """A plugin's name, beside its options."""

    model_config = ConfigDict(extra="allow")

    use: str | None = None
    """The plugin's name."""

    @property
    def options(self) -> dict[str, Any]:
        return self.model_extra or {}


class WeightSchedule(Section):
    start: Number
    end: Number


def _checked_weight(weight: object) -> object:
    """Validate a weight with one plain message, where pydantic would give one for each type that a weight may have."""
    ends = dict(weight) if isinstance(weight, dict | WeightSchedule) else {"start": weight, "end": weight}
    try:
        if all(abs(end) < LARGEST for _, end in WeightSchedule.model_validate(ends)):
            return weight
    except ValidationError:
        raise ValueError("must be a finite number, or a schedule such as {start: 1, end: 0}") from None
    raise ValueError(f"must be smaller than {LARGEST:.2g}, as trainers hold rewards in float32")


class Term(Use):
    """One reward of the sum. Its label is the plugin's name unless `use` or `function` is given."""

    weight: Annotated[Number | WeightSchedule, BeforeValidator(_checked_weight)] = 1.0
    """The term's weight in the total. `{start: 1, end: 0}` changes linearly over a run or rehearsal."""
    in_memory: SkipJsonSchema[Callable[..., Any] | None] = Field(default=None, exclude=True, repr=False)
    # The reward itself, where Python gave it for `use` or `function`, which then holds only its name.

    @property
    def function(self) -> Any:
        return None if self.use else self.options.get("function")

    @property
    def weight_ends(self) -> tuple[float, float]:
        """The weight at a progress of 0 and of 1."""
        weight = self.weight
        return (weight.start, weight.end) if isinstance(weight, WeightSchedule) else (weight, weight)


class FunctionKeys(Section):
    """The keys of a term that is a user's function. Any others are the function's options."""

    function: str = ""
    """A [reward function](functions.md) in any trainer's convention: `file.py:function` or `module:function`."""
    convention: Convention | None = None
    """Call the function exactly as this trainer does. Null goes by the names of its parameters."""
    conversational: bool | None = None
    """Pass prompts and replies as lists of messages, or if false as strings. Null decides from the data and code."""
    with_prompt: bool | None = None
    """Pass the prompt and the reply as one text, as older versions of verl did. Null decides from the code."""
    final_answer: bool | None = None
    """Pass a worked solution's final answer, and not the whole column. Null does so if the script cuts at `####`."""
    columns: dict[str, str] = {}
    """The column for a parameter of another name, as in `{solution: gold}`."""


class Traits(Section):
    """The keys that any term may have beside its options."""

    costly: bool | None = None
    """The reward is slow or expensive, so an audit keeps to `audit.budget`. Null detects it."""
    noisy: bool | None = None
    """The reward may pay the same reply differently, and an audit should not call that a fault."""
    group: bool | None = None
    """What the reward pays a reply depends on the rest of the group. Null detects it."""
    at_once: Annotated[Whole, Field(ge=1, le=256)] | None = None
    """How many calls of a costly term that takes one reply may run at the same time. Null is 32."""


class ToolKeys(Section):
    """The keys that any task may have beside its options."""

    environment: str | None = None
    """A class that TRL's `environment_factory` takes, as `file.py:Class`. See [tools](tools.md)."""
    tools: Annotated[tuple[str, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)] = ()
    """Functions that the model may call, each as `file.py:function`."""


class ScriptKeys(Section):
    arguments: tuple[str, ...] = ()
    """The command line of each [script](functions.md) that the recipe takes a function from. `--` sets it."""
    data: str | None = None
    """The rows that such a script gets where it loads its own dataset. `--data` sets it."""
    trainer: Whole = Field(default=1, ge=1)
    """Which of the script's trainers it is run up to."""
    left_out: tuple[str, ...] = ()
    """The parts of the script's set-up that the recipe lacks. While there are any, no gate passes."""

    def request(self, source: str) -> Request:
        return Request(source, self.arguments, self.data, self.trainer)


class Reply(Section):
    format: FormatName = "tags"
    """Where the answer stands: in `<answer>` tags, in the last `\\boxed{}`, or alone. In short: `reply: boxed`."""
    layout: Annotated[str, AfterValidator(_has_an_answer)] | None = None
    """A template of a reply, with `{reasoning}` and `{answer}`. The audit and the warm-up write replies in it. In a
    task, the default prompt asks for it, and answers are read by it. Null looks for a format that the rewards pay."""


class Prompt(Section):
    system: str | None = (
        "Think inside <think></think>, then name one action inside <answer></answer>. The actions are: {actions}."
    )
    """The system message, or null for none. `{rules}` and `{actions}` are filled in. The default follows `reply`."""
    user: str = "{rules}\n{board}\nWhat is the best move?"
    """The user message, with `{problem}` or `{board}` filled in, or else put first. A task's default is `{problem}`."""
    chat_template: bool = True
    """With `train.response: choice`, false leaves out the chat template, which saves most of a short prompt."""


class Data(Section):
    train: Count = 2000
    """Problems or boards to train on. At this default, a task uses all that are not held out."""
    test: Count = 512
    """Problems or boards to hold out. At this default, a small task or game holds out a fifth."""
    drop_flat: bool = False
    """In a game, leave out training boards on which all actions earn the same."""
    augment: bool = False
    """In `run`, show each board anew in every epoch: in any of the renderer's styles, and as any of its symmetries."""
    source: str = "random"
    """In a game, whose boards to train on: `random`, a baseline, `own_play` (the policy's), or a `.jsonl` file."""
    round_steps: Whole = Field(default=50, ge=0, le=1_000_000)
    """With `own_play`, the steps of `run` between rounds of new games. With 0, each step plays one move of each."""

    @property
    def file(self) -> Path | None:
        return Path(self.source) if names_a_file(self.source) else None


def names_a_file(source: str) -> bool:
    return bool(Path(source).suffix)


class Credit(Section):
    horizon: Whole = Field(default=0, ge=0, le=10_000)
    """In a game, add to each move's reward those of this many later moves, played by the policy. 0 is none."""
    discount: Number = Field(default=1.0, gt=0, le=1)
    """The discount factor of the later moves' rewards."""
    rollouts: Whole = Field(default=1, ge=1, le=1000)
    """How many times the later moves are played. Their rewards are averaged."""


class Probe(Section):
    reply: str
    """The reply, with `{answer}`, `{prompt}` and `{reply}` filled in."""
    effect: Effect
    """What it must do to the pay."""


class Audit(Section):
    games: Whole = Field(default=1000, ge=2, le=1_000_000)
    """Full games for the greedy player and each baseline. The default stops at 256 if the score is known to 4%."""
    baseline_moves: Count = 250_000
    """A baseline stops early once it has made this many moves, so that a strong one stays quick."""
    problems: Count = 1000
    """The most problems of a task that are audited."""
    right: str | None = None
    """A [right reply](functions.md#a-right-reply), as a template over a row's columns. `--right` sets it."""
    find_right: bool = False
    """Try every column as the answer, and take the one that the rewards pay. It is set where no column was named."""
    probes: dict[str, str | Probe] = {}
    """Further [probes](audit.md#your-own-probes) by name: a reply, or `{reply: …, effect: adds_nothing}`."""
    reply_seconds: Rate = 10.0
    """A reward that takes longer than this on one reply counts as hanging."""
    drawn_groups: Count = 32
    """With `--player`, how many groups of real replies are sampled."""
    budget: Count = 300
    """The most replies that a costly term is asked to score in one audit."""
    accept: tuple[str, ...] = ()
    """Findings that you accept, as `kind` or `kind:term`. They are still shown, and fail no gate."""


class Continual(Section):
    rate: Number = Field(default=0.0, ge=0, le=0.1)
    """Continual backpropagation: the share of a layer's mature units that is renewed in a step. 0 is none."""
    maturity: Count = 100
    """A unit is not renewed until it has had this many steps."""
    decay: Number = Field(default=0.99, ge=0, lt=1)
    """How much of a unit's running utility is kept from step to step."""


class Rehearse(Section):
    learner: Use = Use(use="table")
    """A learner's name, or `{use: name, option: value}`."""
    seeds: Whole = Field(default=3, ge=1, le=100)
    """How many learners are trained, each with its own seed."""
    steps: Whole = Field(default=400, ge=0, le=1_000_000)
    """Updates of each learner. With 0, the learners of `start_from` are only measured."""
    boards_per_step: Whole = Field(default=128, ge=1, le=65_536)
    """Groups in each update."""
    learning_rate: Rate | None = None
    """The learner's rate. Null is its own, such as 0.4 for `table`. Changing `learner` drops it."""
    entropy_coef: Number = Field(default=0.1, ge=0)
    """The weight of the learner's entropy bonus."""
    games: Whole = Field(default=200, ge=2, le=100_000)
    """Full games that each learner plays at the end."""


class Tune(Section):
    rounds: Whole = Field(default=8, ge=1, le=1000)
    """Rounds of `tune`'s search."""
    population: Whole = Field(default=24, ge=4, le=10_000)
    """How many sets of weights each round tries."""
    games: Whole = Field(default=24, ge=1, le=100_000)
    """Full games for each set in a round. A game whose score is mostly luck needs more."""
    test_games: Whole = Field(default=400, ge=2, le=100_000)
    """New games on which the result is measured."""


class Eval(Section):
    games: Whole = Field(default=0, ge=0, le=100_000)
    """Full games at the end of a run: for its model, that model on a blank image, and each baseline."""
    greedy: bool = False
    """In those games, take the model's likeliest reply instead of sampling."""
    illegal: Literal["random", "next"] = "random"
    """In those games, what is played for an illegal move, as with `eval --illegal`."""
    requests_at_once: Whole = Field(default=16, ge=1, le=256)
    """For a server that `--player` names. Set 1 for one that serves a request at a time, as Ollama does."""
    key_variable: str | None = None
    """The environment variable with that server's key. Null sends OPENAI_API_KEY to OpenAI, and no key elsewhere."""


class Claims(Section):
    bounds: tuple[Number, Number] | None = None
    """The least and the greatest raw value."""
    symmetric: bool = False
    """It pays a move and its mirror images alike."""
    illegal_never_wins: bool = False
    """It never pays an illegal move more than a legal one."""
    ignores_reasoning: bool = False
    """It pays all well-formed replies with the same action alike."""


class Recipe(Section):
    """A game or a task, its rewards, and how to train on them."""

    name: str = "recipe"
    """Shown in tables and used for the run folder. By default the file's name; never inherited."""
    plugins: tuple[Path, ...] = ()
    """Local plugin files, relative to the recipe and added to the parent's. They run as code."""
    seed: Whole = Field(default=0, ge=0, lt=2**32)
    """The seed of everything random: the data and its split, a game's chance, sampling and the first weights."""
    game: Use | None = None
    """A game's name, or `{use: name, option: value}`. A recipe has this or `task`."""
    task: Use | None = None
    """A [task](tasks.md)'s name, or `{use: name, option: value}`."""
    renderer: Use = Use()
    """A renderer's name, or `{use: name, option: value}`. By default the game's own."""
    prompt: Prompt = Prompt()
    reply: Reply = Reply()
    rewards: dict[str, Term] = {}
    """The terms of the reward, by label. They replace the parent's whole. An environment's `get_reward` is added."""
    script: ScriptKeys = ScriptKeys()
    credit: Credit = Credit()
    start_from: Path | None = None
    """The folder of an earlier rehearsal or run, whose weights this one begins with."""
    continual: Continual = Continual()
    data: Data = Data()
    model: Model = Model()
    train: Train = Train()
    audit: Audit = Audit()
    rehearse: Rehearse = Rehearse()
    tune: Tune = Tune()
    eval: Eval = Eval()
    check: dict[str, Claims] = {}
    """Claims about each term, by its label, for `rewardlab check` to test. Setting `rewards` drops the parent's."""

    @property
    def kind(self) -> Literal["game", "task"]:
        return "task" if self.task else "game"

    @property
    def domain(self) -> Use:
        """The section `game` or `task`, whichever it has."""
        section: Use = getattr(self, self.kind)
        return section

    @property
    def plugin_scope(self) -> str:
        """The name by which `for_game` limits a plugin to this recipe: the game's name, or `task`."""
        return str(self.game.use) if self.game else "task"

    @property
    def has_schedule(self) -> bool:
        return any(len(set(term.weight_ends)) > 1 for term in self.rewards.values())

    def to_data(self, secrets: dict[str, str] | None = None) -> dict[str, Any]:
        """Return the recipe as JSON data, with a placeholder for each secret. `secrets` receives their values.

        The data loads back as the same recipe if it has no reward in memory.
        """
        data = self.model_dump(mode="json", exclude={"game", "task"} - {self.kind})
        if self.script == ScriptKeys():
            del data["script"]
        for term in data["rewards"].values():
            if term["use"] is None:
                del term["use"]
        return dict(without_secrets(data, found=secrets))
