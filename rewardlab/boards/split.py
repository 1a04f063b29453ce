"""Split a task's problems into a training set and a held-out set."""

import random
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from typing import Any

from rewardlab.api.luck import luck
from rewardlab.api.problem_set import ProblemSet
from rewardlab.api.task import Problem
from rewardlab.base.errors import UserError
from rewardlab.base.terminal import warn
from rewardlab.recipe import BaseLab
from rewardlab.recipe.schema import Data
from rewardlab.rollout.samples import Boards, Levels, Sample
from rewardlab.scripts.functions.code import code_of


def problem_seed(seed: int, problem: Problem) -> int:
    return luck(seed, "problem", problem.id or 0)


def as_samples(lab: BaseLab, problems: Iterable[Problem]) -> list[Sample]:
    return [Sample(problem, 1, problem_seed(lab.recipe.seed, problem)) for problem in problems]


def split_problems(lab: BaseLab) -> Boards:
    """Split the problems. Those that neither the model nor a reward can tell apart count as one."""
    problems, data = list(_distinct(lab.problem_set, _columns_read(lab))), lab.recipe.data
    random.Random(luck(lab.recipe.seed, "split")).shuffle(problems)
    if len(problems) < 2:
        raise UserError("task: it has one distinct problem, which cannot be both trained on and held out.")
    test = min(data.test, max(1, len(problems) // 5)) if data.test == Data().test else data.test
    train = len(problems) - test if data.train == Data().train else data.train
    for key, size, most in (("test", test, len(problems) - 1), ("train", train, len(problems) - test)):
        if size > most:
            raise UserError(
                f"data.{key}: the task has {len(problems):,} distinct problems. Set data.{key}={most} or less."
            )
    return Boards(as_samples(lab, problems[test : test + train]), as_samples(lab, problems[:test]), Levels(()))


def _columns_read(lab: BaseLab) -> tuple[str, ...]:
    """List the columns whose names stand in a reward's options, or in its code or an environment's."""
    factory = lab.domain.toolbox and lab.domain.toolbox.factory
    sources = [reward.source_code for reward in lab.rewards] + [code_of(factory) if factory else ""]
    code = re.sub(r'(?s)""".*?"""', "", "\n".join([*sources, code_of(lab.problem_set.task.score)]))
    options = " ".join(str([*term.options.values()]) for term in lab.recipe.rewards.values())
    shown = {"prompt", *(lab.recipe.domain.options.get(key) for key in ("prompt", "image"))}
    names = (name for name in lab.problem_set.columns if name not in shown)
    return tuple(name for name in names if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w(])", f"{code} {options}"))


@lru_cache(maxsize=4)
def _distinct(problem_set: ProblemSet, columns: tuple[str, ...]) -> list[Problem]:
    """Keep the first of the problems with one prompt, image, answer and value of each column."""
    texts = [_shown_text(problem) for problem in problem_set.problems]
    counts, first, answers = Counter(texts), dict[object, Problem](), dict[object, Problem]()
    for problem, text in zip(problem_set.problems, texts, strict=True):
        if counts[text] == 1:
            first[text] = problem
            continue
        image = problem_set.task.image(problem)
        shown = text, image and (image.size, sha256(image.convert("RGB").tobytes()).digest())
        first.setdefault((shown, problem.answers, repr([problem.columns.get(name) for name in columns])), problem)
        answers.setdefault((shown, problem.answers), problem)
    if repeats := len(texts) - len(first):
        warn(f"task: {repeats:,} of {len(texts):,} problems repeat another, and are left out.")
    if not problem_set.toolbox:  # An environment may show the model more than the prompt does.
        _warn_of_two_answers(answers)
    return list(first.values())


def _shown_text(problem: Problem) -> str:
    """Return a prompt's text without the white space at the ends of its lines."""
    parts = [problem.prompt] if isinstance(problem.prompt, str) else [message["content"] for message in problem.prompt]
    return "\n".join(line.rstrip() for part in parts for line in part.strip().splitlines())


def _warn_of_two_answers(by_shown_and_answer: dict[Any, Problem]) -> None:
    by_shown = dict[object, Problem]()
    for (shown, _), problem in by_shown_and_answer.items():
        if (other := by_shown.setdefault(shown, problem)) is not problem:
            differing = [name for name, value in other.columns.items() if problem.columns.get(name) != value]
            warn(
                f"task: problems {other.id} and {problem.id} share a prompt but not an answer, and differ in the "
                f"columns {', '.join(differing) or '(none)'}. If the model needs one of these, build the prompt from "
                "several columns, as in 'task.prompt={instruction} {input}'."
            )
            return
