"""Run the reply's Python against a problem's tests."""

import ast
import json
import os
import re
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from rewardlab import Problem, Turn, UserError, costly_reward, excerpt, for_game, programs, warn
from rewardlab_plugins.graders.columns import cell
from rewardlab_plugins.graders.harness import BAD_TESTS, NO_TEST, PASSED
from rewardlab_plugins.graders.sandbox import Limits, run_harness, why_no_sandbox

Test = str | dict[str, Any]


@for_game("task")
@costly_reward
class UnitTests:
    """Pay 1 if the reply's Python passes all the tests in the column `tests`, or if `partial` the share of them.

    `entry_point` is the column with the function's name, and `starter` that with the code to complete: by default
    `entry_point` and `starter_code` where a problem has them, or else the prompt's code. The program runs under
    bubblewrap. Where that is missing it runs only if `unsafe_without_sandbox` is true, with all the user's rights.
    """

    def __init__(
        self,
        *,
        tests: str = "tests",
        entry_point: str | None = None,
        starter: str | None = None,
        partial: bool = False,
        seconds: Annotated[float, Field(gt=0, le=3600)] = 5.0,
        memory_mb: Annotated[int, Field(ge=64)] = 1024,
        output_mb: Annotated[int, Field(ge=1)] = 16,
        unsafe_without_sandbox: bool = False,
    ) -> None:
        if os.name != "posix":
            raise UserError("it needs Linux. On Windows, use WSL.")
        if (cause := why_no_sandbox()) and not unsafe_without_sandbox:
            raise UserError(
                f"there is no sandbox to run replies in, as {cause}. Inside a throwaway container, you can set "
                "`unsafe_without_sandbox: true`, which lets a model's code do all that you can."
            )
        if cause:
            warn(f"unit_tests runs replies without a sandbox, as {cause}.")
        self._tests, self._entry_point, self._starter, self._partial = tests, entry_point, starter, partial
        self._limits = Limits(seconds, memory_mb, output_mb)

    def __call__(self, turn: Turn[Problem]) -> float:
        problem = turn.before
        tests, called = tests_in(cell(problem, "tests", self._tests))
        starter = _text(problem, "starter", self._starter, "starter_code") or programs.starter_in(problem.text)
        entry_point = called or _text(problem, "entry_point", self._entry_point, "entry_point")
        if not entry_point and any("candidate" in test for test in tests if isinstance(test, str)):
            entry_point = (programs.defined_in(starter) or [""])[-1]
        source = "\n".join(test for test in tests if isinstance(test, str))
        code = programs.code_in(turn.completion, [entry_point] if entry_point else re.findall(r"\w+", source))
        job = {
            "code": programs.program_of(code, starter, entry_point),
            "support": programs.support_in(turn.completion, code),
            "builtins_asked_for": programs.builtins_asked_for(source),
            "helpers": programs.helpers_in(starter, entry_point),
            "entry_point": entry_point,
            "tests": tests,
            "stop_early": not self._partial,
        }
        return self._share_passed(run_harness(job, self._limits), len(tests))

    def _share_passed(self, outcomes: list[str], tests: int) -> float:
        """Turn the tests' outcomes into the reward. A test that was never reached counts as failed."""
        if outcomes and outcomes[-1].startswith(BAD_TESTS):
            raise ValueError(f"the problem's tests cannot be run: {outcomes[-1].removeprefix(BAD_TESTS)}")
        if not (real := tests - outcomes.count(NO_TEST)):
            raise ValueError("the problem's tests never use the reply's code")
        share = outcomes.count(PASSED) / real
        return share if self._partial else float(share == 1)


def tests_in(value: Any) -> tuple[list[Test], str | None]:
    """Read a cell of tests.

    Return them as code or as pairs of `input` and `output`, with the function that they name.
    """
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):  # As a CSV file holds a list.
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return tests_in(read(value))
    called = value.get("fn_name") if isinstance(value, dict) else None
    if isinstance(value, dict) and value.keys() >= {"inputs", "outputs"}:
        value = [{"input": given, "output": due} for given, due in zip(value["inputs"], value["outputs"], strict=True)]
    tests = value if isinstance(value, list) else [value]
    for test in tests or [None]:
        is_code = isinstance(test, str) and programs.parsed(test) is not None
        if not (is_code or (isinstance(test, dict) and test.keys() >= {"input", "output"})):
            raise ValueError(f"a test must be Python, or have an `input` and an `output`, not {excerpt(test)}")
    return tests, called


def _text(problem: Problem, option: str, column: str | None, usual: str) -> str:
    return str((cell(problem, option, column) if column else problem.columns.get(usual)) or "")
