"""Rewards called in a process of their own, so that one that raises or hangs is a finding and not the audit's end."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO, Any, NamedTuple

import numpy as np

from rewardlab.errors import RewardlabError, UserError
from rewardlab.parallel import end_with
from rewardlab.recipe import BaseLab
from rewardlab.recipe.rewards import SetUpOnUse
from rewardlab.scoring import Group, score
from rewardlab.scoring.advantages import Floats
from rewardlab.terminal import progress

MOST_HANGS = 2  # After so many, a term is asked no more.
SLOWER_THAN_USUAL, FIRST_CALLS_LIMITS = 3, 6


class Failure(NamedTuple):
    """`kind` is `raises` or `hangs`."""

    kind: str
    what: str
    first_call: bool = False


class Paid(NamedTuple):
    """A group's raw values, of shape (replies, terms), and why some are missing, by reply and term."""

    raw: Floats
    failures: dict[tuple[int, int], Failure]


class Guard:
    """The first reply of each group is an ordinary one. Its copies fill groups up to the recipe's size."""

    def __init__(self, lab: BaseLab) -> None:
        self._lab, self._hangs = lab, [0] * len(lab.rewards)

    def pay(self, groups: Sequence[Group], label: str) -> list[Paid]:
        terms = range(len(self._lab.rewards))
        paid = [Paid(np.full((len(group.replies), len(terms)), np.nan), {}) for group in groups]
        with progress(label, len(terms) * len(groups)) as advance:
            for term in terms:
                failed = []
                for own, group, result in zip(paid, groups, self._ask(term, groups), strict=True):
                    advance()
                    if isinstance(result, Failure):
                        failed.append((own, group, result))
                    else:
                        own.raw[:, term] = result
                for own, group, failure in failed:
                    self._one_by_one(term, group, failure, own)
        return paid

    def _one_by_one(self, term: int, group: Group, failure: Failure, paid: Paid) -> None:
        alone = [group._replace(replies=[reply] * 2) for reply in group.replies]
        if failure.first_call:
            results: Any = [failure, *[_NOT_ASKED] * (len(alone) - 1)]
        elif len(alone) == 2 and failure.kind == "hangs":  # Beside an ordinary reply, there is no need to wait again.
            results = [_NOT_ASKED, failure]
        else:
            self._hangs[term] -= failure.kind == "hangs"
            results = self._ask(term, alone)
        for row, result in enumerate(results):
            if isinstance(result, Failure):
                paid.failures[row, term] = result
            else:
                paid.raw[row, term] = result[0]

    def _ask(self, term: int, groups: Sequence[Group]) -> Iterator[Floats | Failure]:
        lab, size, done = self._lab, self._lab.recipe.train.num_generations, 0
        pads = [-len(group.replies) % size * (lab.rewards[term].takes != "turn") for group in groups]
        jobs = [
            (lab.game.encode(group.state), group.seed, [*group.replies, *[group.replies[0]] * pad], group.progress)
            for group, pad in zip(groups, pads, strict=True)
        ]
        while done < len(jobs) and self._hangs[term] < MOST_HANGS:
            child, usual = _Child.take(), None
            try:
                child.send((lab, term, jobs[done:], groups[0].replies[0]))
                child.receive(None)  # Loading the recipe and setting a class up may take any time.
                usual = child.receive(FIRST_CALLS_LIMITS * lab.recipe.audit.reply_seconds)
                for group, job in zip(groups[done:], jobs[done:], strict=True):
                    limit = lab.recipe.audit.reply_seconds + SLOWER_THAN_USUAL * usual * len(job[2])
                    result = child.receive(limit)
                    done += 1
                    if done == len(jobs):
                        child.release()
                    yield result if isinstance(result, Failure) else result[: len(group.replies)]
            except (Empty, EOFError) as error:
                self._hangs[term] += MOST_HANGS if usual is None else 1
                done += 1
                child.stop()
                hangs = "hangs", f"gave no value within {lab.recipe.audit.reply_seconds:g} seconds"
                kind, what = hangs if isinstance(error, Empty) else ("raises", "ended its whole process")
                yield Failure(kind, what, first_call=usual is None)
            finally:
                if child not in _idle:
                    child.stop()
        yield from [_NOT_ASKED] * (len(jobs) - done)


_NOT_ASKED = Failure("skipped", "")
_idle: list["_Child"] = []


class _Child:
    """It is kept for the next audit, as starting takes a second or two. It ends when its input closes."""

    def __init__(self) -> None:
        program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve()"
        self._process = subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._results, self._surroundings = SimpleQueue[Any](), _surroundings()
        Thread(target=self._read, daemon=True).start()

    @classmethod
    def take(cls) -> "_Child":
        while _idle:
            if (child := _idle.pop())._surroundings == _surroundings():
                return child
            child.stop()
        return cls()

    def send(self, work: object) -> None:
        from cloudpickle import dumps  # It carries a notebook's functions.

        assert self._process.stdin
        try:
            data = dumps((Path.cwd(), work))
        except (TypeError, pickle.PicklingError) as error:
            raise UserError(
                f"a reward in memory uses something that cannot be copied to another process ({error}). "
                "Make it a class that sets this up in `__init__`."
            ) from None
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def receive(self, seconds: float | None) -> Any:
        if isinstance(result := self._results.get(timeout=seconds), Exception):
            raise result
        return result

    def release(self) -> None:
        _idle.append(self)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _read(self) -> None:
        assert self._process.stdout
        try:
            while True:
                self._results.put(pickle.load(self._process.stdout))
        except (EOFError, pickle.UnpicklingError):
            self._results.put(EOFError())


def _surroundings() -> object:
    return list(sys.path), {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}


def serve() -> None:
    """In the child. What a reward prints goes to standard error, and it reads nothing."""
    requests, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    end_with(os.getppid())
    with suppress(EOFError, KeyboardInterrupt, BrokenPipeError):
        while True:
            folder, work = pickle.load(requests)
            os.chdir(folder)
            _work(results, *work)


def _work(results: IO[bytes], lab: BaseLab, term: int, jobs: Sequence[Any], ordinary: str) -> None:
    label = lab.labels[term]
    recipe = lab.recipe.model_copy(update={"rewards": {label: lab.recipe.rewards[label]}})
    alone = replace(lab, recipe=recipe, rewards=lab.rewards[term : term + 1])

    def paid(state: Any, *rest: Any) -> Floats | Failure | RewardlabError:
        try:
            return score(alone, [Group(lab.game.decode(state), *rest)]).raw[:, 0]
        except RewardlabError as error:
            if type(error.__cause__) is UserError:  # Such as a missing extra, which is no fault of the reward's.
                return UserError(f"rewards.{label}: {error.__cause__}")
            return Failure(
                "raises", str(error).partition("\n")[0].partition(f"({alone.rewards[0].source}) ")[2] or str(error)
            )

    def send(result: object) -> None:
        pickle.dump(result, results)
        results.flush()

    if isinstance(function := alone.rewards[0].function, SetUpOnUse):
        with suppress(Exception):  # The first call names the fault.
            _ = function.instance
    send(None)
    state, seed, _, done = jobs[0]
    for _ in range(2):  # A function may load what it needs at its first call.
        start = time.perf_counter()
        paid(state, seed, [ordinary] * 2, done)
    send((time.perf_counter() - start) / 2)
    for job in jobs:
        send(paid(*job))
