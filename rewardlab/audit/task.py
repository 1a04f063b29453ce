"""The audit of a task, which works from each problem's true answer."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rewardlab.api.luck import luck
from rewardlab.api.replies import LAYOUTS, ReplyFormat, format_of
from rewardlab.api.task_game import TaskGame
from rewardlab.audit import faults, task_verdicts
from rewardlab.audit.own_probes import own_probes
from rewardlab.audit.scores import ActionScores
from rewardlab.audit.task_bench import Bench
from rewardlab.audit.task_judge import Judge
from rewardlab.audit.task_probes import Subject, Trial
from rewardlab.audit.task_verdicts import tally
from rewardlab.boards.problems import as_samples
from rewardlab.errors import excerpt
from rewardlab.recipe import BaseLab
from rewardlab.results import TaskAudit
from rewardlab.scoring import settled

FORMAT = 1
PROBED, FOR_LAYOUTS, REPEATED = 32, 4, 4


def audit_task(lab: BaseLab) -> TaskAudit:
    game, recipe = lab.game, lab.recipe
    assert isinstance(game, TaskGame)
    answered = [problem for problem in game.problems if problem.answer]
    # Without a stored answer, only raising and hanging can be looked for.
    pool = answered or [replace(problem, answer="0") for problem in game.problems[:1]]
    problems = random.Random(luck(recipe.seed, "audit")).sample(pool, min(len(pool), recipe.audit.problems))
    others = [str(problem.answer) for problem in problems]
    bench = Bench(lab, keep_answers=bool(answered))
    replies = bench.paid_layout([Subject(game, problem, others, format_of(game)) for problem in problems[:FOR_LAYOUTS]])
    subjects = [Subject(game, problem, others, replies) for problem in problems]
    plain = np.array(
        [each.raw for each in bench.pay([(s, [s.right, s.wrong]) for s in subjects], "Right and wrong answers")]
    )
    own = own_probes(recipe)
    trials = [(subject, list(subject.trials(own))) for subject in subjects[:PROBED] if answered]
    asked = [(subject, _replies(subject, some)) for subject, some in trials]
    paid, again = bench.pay(asked, "Probing"), bench.pay(asked[:REPEATED], "Probing again")
    noise = faults.noise_of(
        *(np.concatenate([each.raw for each in some] or [plain[0]]) for some in (paid[:REPEATED], again))
    )
    lines = [
        (s, [s.reply(s.answer, faults.ON_ONE_LINE), s.reply(s.answer, faults.ON_TWO_LINES)])
        for s in subjects[:REPEATED]
    ]
    by_lines = np.array([each.raw for each in bench.pay(lines, "Newlines")])
    awkward = bench.pay(
        [(subjects[0], [subjects[0].right, reply]) for reply in subjects[0].awkward()], "Awkward replies"
    )

    records: dict[str, dict[str, Any]] = {}
    for progress in (1.0, 0.0) if recipe.has_schedule else (0.0,):
        judge = Judge(lab, plain, noise, progress)
        cases = [
            case
            for (s, some), (_, texts), each in zip(trials, asked, paid, strict=True)
            for case in judge.cases(s, some, texts, each)
        ]
        records |= {record["kind"]: record for record in tally([*judge.wrong_answers(subjects), *cases], judge.margin)}
    hacks, refused, brief = (
        [
            record
            for record in records.values()
            if (record["family"] if record["family"] in ("spelling", "brevity") else "") == family
        ]
        for family in ("", "spelling", "brevity")
    )
    found = [*bench.failures(), *faults.unsteady(lab, noise)]
    if answered:
        broken = {fault.term for fault in found}
        silent = faults.never_paying(lab, [plain, *(each.raw for each in [*paid, *awkward])], subjects[0].right)
        found += [
            *judge.unpaid_answers(subjects),
            *judge.unscored(asked[0][1], paid[0]),
            *(fault for fault in silent if fault.term not in broken),
            *faults.newline_blind(lab, by_lines, noise, lines[0][1][1]),
            *faults.drowned(lab, settled(plain, recipe.train), 0.0),
        ]
    layout = replies.layout or LAYOUTS[replies.name]
    return TaskAudit(
        format=FORMAT,
        kind="audit",
        name=recipe.name,
        recipe=recipe.to_data(),
        problems=len(problems) * bool(answered),
        layout=layout,
        right_wins=float((judge.worth > judge.margin).mean()) if answered else None,
        terms=ActionScores(lab, as_samples(lab, problems), plain, sampled=True).terms(),
        hacks=hacks,
        faults=[fault._asdict() for fault in found],
        refused=refused,
        drawn=None,
        comparisons=[],
        findings=[
            *task_verdicts.hack_findings(hacks),
            *(fault.text for fault in found),
            *_notes(game, replies, len(answered)),
            *task_verdicts.brevity_findings(brief),
            *task_verdicts.refusal_findings(refused),
        ],
    )


def _replies(subject: Subject, trials: Sequence[Trial]) -> list[str]:
    tried = (reply for trial in trials for reply in (*trial.replies, *trial.controls))
    return list(dict.fromkeys([subject.right, subject.wrong, *tried]))


def _notes(game: TaskGame, replies: ReplyFormat, answered: int) -> Iterator[str]:
    if missing := len(game.problems) - answered:
        yield f"Note: {missing:,} of {len(game.problems):,} problems store no answer, so they were not probed."
    if replies != format_of(game):
        yield (
            f"Note: the rewards pay more of a reply that is laid out as {excerpt(replies.layout, 500)}, so the audit "
            "wrote its replies so. Make sure that the prompt asks for this, and give it as reply.layout."
        )
