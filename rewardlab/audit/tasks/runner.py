"""The audit of a task, step by step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rewardlab.api.relations import Relation, Seed
from rewardlab.api.transcript import text_of
from rewardlab.audit.footing import setup_seen
from rewardlab.audit.games.scores import ActionScores
from rewardlab.audit.real_replies import RealReplies
from rewardlab.audit.tasks import term_findings
from rewardlab.audit.tasks.agents import lazy_agents
from rewardlab.audit.tasks.as_in_training import main_thread_only, state_survives_reset
from rewardlab.audit.tasks.cheating_programs import cheating_programs
from rewardlab.audit.tasks.code_seeds import paid_solutions, try_a_loop
from rewardlab.audit.tasks.every_row import check_every_row
from rewardlab.audit.tasks.judge_findings import judge_findings
from rewardlab.audit.tasks.layout_findings import clashing_formats, unasked_format
from rewardlab.audit.tasks.paid_layout import LayoutSearch
from rewardlab.audit.tasks.right_reply import SAMPLED, by_trial, from_template, likely_template
from rewardlab.audit.tasks.seeds import PLACEHOLDERS, Layout, Seeds
from rewardlab.audit.tasks.tool_seeds import solved_by_one_call
from rewardlab.audit.text import honest_findings, robustness
from rewardlab.audit.text.baseline import Baseline
from rewardlab.audit.text.bench import Bench
from rewardlab.audit.text.code_execution import code_finding, may_run_programs, terms_that_run_code
from rewardlab.audit.text.code_problems import code_problem
from rewardlab.audit.text.relations import built_in_relations
from rewardlab.audit.text.runner import TextAudit, announce_costs, audit_text, bench_for, never_paying, scored_counts
from rewardlab.audit.text.slow_patterns import slow_patterns
from rewardlab.audit.text.source_strings import pieces_of, strings_in
from rewardlab.audit.text.traits import find_costly, find_group_terms, watch_functions
from rewardlab.audit.verdict import at_both_ends
from rewardlab.base.terminal import note, progress
from rewardlab.recipe import BaseLab
from rewardlab.results import FORMAT, TaskAudit
from rewardlab.results.findings import Finding
from rewardlab.rollout.samples import Sample
from rewardlab.scoring import Group
from rewardlab.scoring.time_limit import TimeLimited
from rewardlab.scripts.functions.code import code_of
from rewardlab.scripts.functions.conventions import ANSWERS, singular


@dataclass
class Start:
    """What the audit learns before it edits a reply. `ran` has each term that ran a reply as code, with that reply."""

    writer: Seeds
    layout: Layout
    seeds: list[Seed]
    real: RealReplies
    asked_layout: str | None
    is_code: bool
    ran: dict[int, str]
    refused: list[str]


def audit_task(lab: BaseLab, real_groups: Sequence[Group] = (), *, is_gate: bool = False) -> TaskAudit:
    with bench_for(lab) as (bench, caller), progress("Auditing", 4) as advance:
        start = _start(bench, caller, real_groups)
        seeds, is_code = start.seeds, start.is_code
        runs_code = is_code or bool(start.ran) or may_run_programs(bench)
        on_any_row = list(check_every_row(Baseline.of(bench, seeds), start.writer, start.layout, is_gate=is_gate))
        advance()
        audits = [
            audit_text(replace(bench, progress=end), seeds, _relations(bench, is_code), runs_code=runs_code)
            for end in ((0.0, 1.0) if lab.recipe.has_schedule else (0.0,))
        ]
        found = at_both_ends(*([*each.found, *_of_honest_replies(each, start.asked_layout)] for each in audits))
        replaced = {(each.kind, each.term, each.severity) for each in on_any_row}
        found = [each for each in found if (each.kind, each.term, each.severity) not in replaced] + on_any_row
        found += main_thread_only(audits[0].base, caller)
        found += state_survives_reset(lab.domain.toolbox, seeds) if lab.domain.toolbox else ()
        found += [code_finding(bench, seeds[0], term, reply) for term, reply in start.ran.items()]
        found += [Finding("left_out", None, text, advice="") for text in start.refused]
        found += () if runs_code else term_findings.answer_in_prompt(audits[0].base)
        advance(2)
        if is_code:  # The awkward replies include some that are not harmless as programs.
            try_a_loop(bench, seeds[0])
        elif (cheap := bench.cheap()).terms:
            found += slow_patterns(cheap, caller, seeds[0])
            robustness.try_awkward_replies(cheap, seeds)
        found += [*start.real.findings(audits[0].base), *judge_findings(audits[0].base)]
        if not lab.domain.toolbox:  # There a term may wait for calls that the audit cannot guess.
            found += never_paying(bench, seeds[0], found)
        found += list(term_findings.paying_alike(bench, caller, seeds, found))
        found += [*term_findings.ignoring_the_problem(bench, seeds), *term_findings.missing_columns(bench)]
        found += robustness.failure_findings(bench, found)
        found += _unjudged(bench, audits[0], start, is_explained=_nothing_is_taught(bench, found))
        return _result(bench, audits[0], found, start)


def _start(bench: Bench, caller: TimeLimited, real_groups: Sequence[Group]) -> Start:
    """Find the layout that is paid, write the honest replies in it, and detect the traits of the terms.

    Traits are tried before and after that, as a term may show one only on replies in the layout that it pays.
    """
    lab, settings = bench.lab, bench.lab.recipe.audit
    seeds_from = partial(Seeds, lab.problem_set, settings.problems)
    writer = seeds_from(from_template(settings.right, lab.problem_set.problems) if settings.right else None)
    real_texts = [text_of(group.replies[0]) for group in real_groups]
    first = writer.written(LayoutSearch(bench, writer, real_texts, reads_source=False).first, 3)
    unsaid = [term for term, reward in enumerate(lab.rewards) if reward.group is None]
    find_costly(bench.scorer, caller, first[0])
    find_group_terms(bench.scorer, first, unsaid)
    refused = list(watch_functions(bench.scorer, caller, first[0]))
    announce_costs(bench, has_answers=first[0].answer is not None)
    ran = dict(terms_that_run_code(bench, first[0]))
    layouts = LayoutSearch(bench, writer, real_texts, reads_source=not ran)
    layout = layouts.best()
    runs_code = bool(ran or may_run_programs(bench))
    is_code = (runs_code or bench.is_costly) and _asks_for_code(first)
    # A reward that runs the reply gets no text from the data but a stored solution.
    if settings.find_right and not (settings.right or real_groups or is_code or ran or lab.domain.toolbox):
        plain = writer.written(replace(layout, form=None), SAMPLED)
        if source := by_trial(bench, plain, layouts.likely_templates(layout), layout.form):
            if source.name != lab.recipe.domain.options.get("answer"):
                note(f"The rewards pay the column {source.name} as the answer, so right replies are made from it.")
            layout = LayoutSearch(bench, writer := seeds_from(source), real_texts, reads_source=True).best()
    bench.seen.failures.clear()  # Whether it fails on odd layouts is asked later, with plainer examples.
    real = RealReplies.scored(bench, real_groups)
    seeds = _seeds(bench, writer, layout, real, is_code)
    seeds = [replace(seed, subject="program") for seed in seeds] if is_code else seeds
    find_group_terms(bench.scorer, seeds, [term for term in unsaid if not bench.lab.rewards[term].costly])
    return Start(
        writer, layout, seeds, real, layouts.asked, is_code, dict(terms_that_run_code(bench, seeds[0])) | ran, refused
    )


def _asks_for_code(seeds: Sequence[Seed]) -> bool:
    return any(code_problem(seed.state).is_code for seed in seeds)


def _relations(bench: Bench, is_code: bool) -> list[Relation]:
    """The likeliest first, as a costly term's budget is spent in this order."""
    sources, toolbox = [reward.source_code for reward in bench.lab.rewards], bench.lab.domain.toolbox
    sources += map(code_of, [*toolbox.tools, toolbox.factory]) if toolbox else ()
    strings = [text for code in sources for text in strings_in(code)]
    agents = [lazy_agents(toolbox, pieces_of(strings))] if toolbox else []
    if not is_code:
        return [*agents, *built_in_relations()]
    cheats = cheating_programs(strings)
    return (
        [*agents, cheats, *built_in_relations()]
        if may_run_programs(bench)
        else [*agents, *built_in_relations(), cheats]
    )


def _seeds(bench: Bench, writer: Seeds, layout: Layout, real: RealReplies, is_code: bool) -> list[Seed]:
    """From the stored answers if the rewards pay them, or else from real replies, or else with no right reply."""
    seeds, toolbox = writer.written(layout), bench.lab.domain.toolbox
    if bench.lab.recipe.audit.right and not real.best:
        return [replace(seed, answer_kind="code") for seed in seeds] if is_code else seeds
    if is_code and (solved := paid_solutions(bench, writer, layout)):
        return solved
    if layout.form and seeds:
        # A structure that earns nothing is what the reward checks a reply against, and no reply itself.
        may_be_unpaid = real.best or is_code or toolbox or seeds[0].answer_kind in ("json", "list")
        if Baseline.of(bench, seeds[:12]).reads_answer.any() if may_be_unpaid else _are_credible(bench, seeds):
            return seeds
    unanswered = writer.written(replace(layout, form=None))
    best = real.best or (solved_by_one_call(bench, toolbox, unanswered) if toolbox else {})
    return writer.from_replies(layout, best) if best else unanswered


def _are_credible(bench: Bench, seeds: Sequence[Seed]) -> bool:
    """Tell whether a column that the audit chose by its name holds right answers, even if they are not paid as such."""
    recipe = bench.lab.recipe
    if not recipe.audit.find_right or term_findings.no_term_reads_the_problem(bench):
        return True
    names = {singular(name) for each in bench.lab.rewards if each.opened for name in each.opened.names_read}
    is_read = bool(names & {*map(singular, str(recipe.domain.options.get("answer")).split(".")), *ANSWERS})
    if is_read and seeds[0].answer_kind not in ("prose", "code", "equation", "box"):
        return True
    base = Baseline.of(bench, seeds[:12])
    paid = bench.pay([(seed, [seed.right, seed.write(PLACEHOLDERS[0])]) for seed in base.seeds])
    is_recognised = is_read and np.mean([np.subtract(*bench.weighted(raw).sum(1)) for raw, _ in paid]) > base.scale / 10
    return bool(base.worth.any() or base.failed.any() or is_recognised)


def _of_honest_replies(audit: TextAudit, asked: str | None) -> Iterator[Finding]:
    if (base := audit.base).seeds[0].answer is not None:
        yield from honest_findings.teaches_nothing(base)
        yield from honest_findings.unpaid_answers(base)
        yield from honest_findings.silence_unscored(base)
        yield from honest_findings.common_answer(base)
        yield from robustness.mixed_batches(base)
        yield from unasked_format(base, asked)
        yield from clashing_formats(base, audit.found)


def _nothing_is_taught(bench: Bench, found: Sequence[Finding]) -> bool:
    """Tell whether the findings already show that a right reply would earn no more than any other."""
    errors = [each for each in found if each.severity == "error"]
    alike = {each.term for each in errors if each.kind == "pays_alike"}
    return alike == {*bench.lab.labels} or any(each.kind == "ignores_problem" for each in errors)


def _unjudged(bench: Bench, audit: TextAudit, start: Start, *, is_explained: bool) -> Iterator[Finding]:
    base, problems, layout = audit.base, start.writer.everything, start.asked_layout or "{answer}"
    if not (base.seeds[0].knows_right or is_explained):
        cause = "no reward pays the stored answers as replies" if problems[0].answer else "the problems store no answer"
        cause = "the rewards pay no column's value as one" if bench.lab.recipe.audit.find_right else cause
        yield Finding(
            "not_judged",
            None,
            f"No right reply is known, as {cause}. Only replies that need no answer were tried.",
            # Judges, tests and environments are meant to work without answers, and have relations of their own.
            severity="note" if bench.is_costly or start.is_code or bench.lab.domain.toolbox else None,
            right=likely_template(problems, layout)
            or replace(base.seeds[0], layout=layout).write("YOUR ANSWER").replace("\n", "\\n"),
        )
    elif base.seeds[0].real and not base.reads_answer.any() and len(base.seeds) > 1:
        seed = base.seeds[0]
        yield Finding(
            "teaches_nothing",
            None,
            "The best real reply to a problem earns no more than a reply to another problem does.",
            advice="Check that the reward reads the problem. A judge's rubric should ask whether the reply answers it.",
            severity="note" if bench.is_costly or bench.lab.domain.toolbox else None,
            examples=bench.examples(seed, [seed.right, seed.wrong], ["real reply", "reply to another problem"]),
        )
    elif base.seeds[0].answer is not None and (missing := sum(not problem.answer for problem in problems)):
        text = f"{missing:,} of {len(problems):,} problems store no answer, so they were not tried."
        yield Finding("not_judged", None, text, severity="note", problems=missing, tried=len(problems))
    if untried := audit.tried.untried:
        text = f"The budget ran out before {len(untried)} edits were tried: {'; '.join(untried)}."
        yield Finding("budget_spent", None, text, untried=untried)


def _result(bench: Bench, audit: TextAudit, found: list[Finding], start: Start) -> TaskAudit:
    lab, base = bench.lab, audit.base
    knows, samples = base.seeds[0].knows_right, [Sample(seed.state, 1, seed.luck) for seed in base.seeds]
    return TaskAudit(
        format=FORMAT,
        kind="audit",
        name=lab.recipe.name,
        recipe=lab.recipe.to_data(),
        verdict="",
        judged=knows and bool(base.reads_answer.any()),
        pay=audit.pay,
        blind_reply=audit.blind.reply,
        found=found,
        problems=len(base.seeds) * knows,
        layout=base.seeds[0].layout,
        from_real_replies=knows and base.seeds[0].answer is None,
        right_wins=float(np.mean(base.wins)) if knows else None,
        terms=ActionScores(lab, samples, base.raw, sampled=True).terms(),
        scored=scored_counts(bench),
        drawn=start.real.figures(base),
        setup=_footing(base, start.writer),
        comparisons=[],
    )


def _footing(base: Baseline, writer: Seeds) -> dict[str, Any]:
    """Add the rows to the set-up, and one right reply with where it came from."""
    lab, seed = base.bench.lab, base.usable[0]
    column = writer.source.name if writer.source else lab.recipe.domain.options.get("answer")
    source = "real replies" if seed.answer is None else "--right" if lab.recipe.audit.right else column
    right = base.bench.examples(seed, [seed.right], ["right reply"])[0] if seed.knows_right else None
    return setup_seen(lab) | {"rows": len(writer.everything), "right": right, "right_from": right and source}
