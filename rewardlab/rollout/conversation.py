"""The one loop in which a model answers, its tools are run, and it answers again."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rewardlab.api.luck import luck
from rewardlab.api.replies import MAX_REPLY_CHARACTERS, format_of
from rewardlab.api.toolbox import Session
from rewardlab.api.transcript import Message, Transcript, action_in
from rewardlab.recipe import BaseLab
from rewardlab.recipe.prompts import View
from rewardlab.rollout.policy import Answer


class Request(NamedTuple):
    """The prompt and all of the reply so far."""

    chat: list[Message]
    seed: int


Agent = Callable[[Sequence[Request]], Sequence[Message]]


def converse(lab: BaseLab, agent: Agent, views: Sequence[View], prompts: Sequence[list[Message]]) -> list[Answer]:
    """Let a model answer each prompt, running its tool calls.

    A reply ends with a message that calls no tool, or at the limit.
    """
    toolbox = lab.domain.toolbox
    sessions = [toolbox.start(view.state, view.seed) if toolbox else Session(None, {}, None) for view in views]
    prompts = [
        _with_observation(prompt, None if view.blank else session.observation)
        for view, prompt, session in zip(views, prompts, sessions, strict=True)
    ]
    replies, going = [list[Message]() for _ in views], list(range(len(views)))
    most_rounds, rounds = toolbox.most_rounds if toolbox else 0, 0
    while going:
        seeds = (luck(views[row].seed, "round", rounds) if rounds else views[row].seed for row in going)
        requests = [Request([*prompts[row], *replies[row]], seed) for row, seed in zip(going, seeds, strict=True)]
        for row, message in zip(going, agent(requests), strict=True):
            replies[row] += [message, *(sessions[row].run(message) if rounds < most_rounds else ())]
        going, rounds = [row for row in going if replies[row][-1]["role"] == "tool"], rounds + 1
    return [_answer(lab, reply, session) for reply, session in zip(replies, sessions, strict=True)]


def _with_observation(prompt: list[Message], observation: Any) -> list[Message]:
    if observation is None:
        return prompt
    parts = [prompt[-1]["content"], observation]
    if not all(isinstance(part, str) for part in parts):
        parts = [[{"type": "text", "text": part}] if isinstance(part, str) else part for part in parts]
    return [*prompt[:-1], prompt[-1] | {"content": parts[0] + parts[1]}]


def _answer(lab: BaseLab, messages: list[Message], session: Session) -> Answer:
    transcript = Transcript.of(messages, environment=session.environment)
    action = action_in(transcript, format_of(lab.domain).action)
    return Answer(action, transcript.text[:MAX_REPLY_CHARACTERS], transcript=transcript if lab.domain.toolbox else None)
