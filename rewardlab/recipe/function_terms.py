"""A term with the key `function`: a reward function in any trainer's convention."""

from pkgutil import resolve_name
from typing import Any

from rewardlab.api.faults import at
from rewardlab.api.problem_set import ProblemSet
from rewardlab.base.errors import UserError, excerpt
from rewardlab.recipe.paths import unmarked
from rewardlab.recipe.rewards import Reward
from rewardlab.recipe.schema import FunctionKeys, Recipe, ScriptKeys, Term, Traits
from rewardlab.recipe.validation import validated
from rewardlab.recipe.wording import resolved_prompt
from rewardlab.scripts import load, split_reference
from rewardlab.scripts.functions import Opened, Problems, Settings, open_function, open_in_memory


def function_reward(term: Term, key: str, script: ScriptKeys, problems: Problems | None) -> tuple[Reward, Term]:
    """Return the function as the scorer calls it, and the term with the way of calling it filled in."""
    keys = validated(FunctionKeys, _own_keys(term), key)
    with at(key):
        opened = opened_term(term, script)
        caller = opened.bind(Settings(**keys.model_dump(exclude={"function"})), problems)
    reward = Reward(
        caller,
        "trl",
        keys.function,
        conversational=bool(caller.call.settings.conversational),
        per_reply=caller.call.per_reply,
        target=opened.function,
        code=opened.code,
        opened=opened,
    )
    decided = {name: value for name, value in vars(caller.call.settings).items() if value or name == "conversational"}
    return reward, term.model_copy(update={**unmarked(term.options), **decided, "in_memory": _in_memory(term)})


def opened_term(term: Term, script: ScriptKeys) -> Opened:
    if not isinstance(term.function, str):
        raise UserError(f"function: must be text such as rewards.py:correct, not {excerpt(term.function, 60)}.")
    taken = {*FunctionKeys.model_fields, *Traits.model_fields}
    options = {name: unmarked(value) for name, value in term.options.items() if name not in taken}
    if function := _in_memory(term):
        return open_in_memory(function, options)
    source, expression = split_reference(str(term.function))
    return open_function(load(script.request(source)), expression, options)


def problems_of(problem_set: ProblemSet, recipe: Recipe) -> Problems:
    problems, task, prompt = problem_set.problems, recipe.domain, resolved_prompt(recipe)
    as_for_trl = task.options.get("prompt", "prompt") == "prompt"  # Chats under `messages` are other trainers'.

    def chat_of(number: int) -> list[Any]:
        own = problems[number].prompt
        chat = [{"role": "user", "content": own}] if isinstance(own, str) else list(map(dict, own))
        has_system = chat[0]["role"] == "system" or not prompt.system
        return chat if has_system else [{"role": "system", "content": prompt.system}, *chat]

    def image_of(number: int) -> Any:
        image = problem_set.task.image(problems[number])
        return [image] if task.options.get("image") == "images" else image

    return Problems(
        columns=list(dict.fromkeys(name for problem in problems for name in problem.columns)),
        answer=task.options.get("answer", "answer") if task.use == "table" else None,
        have_answers=any(problem.answer is not None for problem in problems),
        are_chats=bool(problem_set.toolbox) or (as_for_trl and not isinstance(problems[0].prompt, str)),
        first_prompt=problems[0].text,
        first_row=problems[0].columns,
        prompts_as_stored=as_for_trl and (prompt.system, prompt.user) == (None, "{problem}"),
        image=task.options.get("image"),
        image_of=image_of,
        chat_of=chat_of,
    )


def _own_keys(term: Term) -> dict[str, Any]:
    return {name: unmarked(value) for name, value in term.options.items() if name in FunctionKeys.model_fields}


def _in_memory(term: Term) -> Any:
    """Return a term's function if it exists only in this program.

    A worker could not import it, so the recipe carries it.
    """
    if term.in_memory or not str(term.function).startswith("__main__:"):
        return term.in_memory
    try:
        return resolve_name(str(term.function))
    except AttributeError:
        raise UserError(f"this program has no {str(term.function).partition(':')[2]}.") from None
