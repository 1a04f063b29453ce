"""The audit of a game, which scores every action."""

from dataclasses import asdict, replace

from rewardlab.audit import faults
from rewardlab.audit.findings import findings, findings_at_both_ends
from rewardlab.audit.probes import probe, steady_trials
from rewardlab.audit.scores import ActionScores
from rewardlab.boards import Sample, make_boards
from rewardlab.errors import excerpt
from rewardlab.parallel import workers_starting
from rewardlab.recipe import BaseLab, schema
from rewardlab.results import FORMAT, Audit, Games
from rewardlab.rollout import FOLLOWER, game_seeds, group_terms, play_games, summarise
from rewardlab.rollout.dependence import changes_with_progress
from rewardlab.rollout.layouts import with_paid_layout
from rewardlab.rollout.match import Outcome
from rewardlab.rollout.players import baselines
from rewardlab.scoring import weights_at

_TRIAL_GAMES, _TELLING_GAMES = 16, 256
_CLOSE_ENOUGH = 0.04  # A margin, as a share of the mean score.


def audit_game(given: BaseLab) -> tuple[Audit, ActionScores]:
    """The result, and the scores by which it is compared with others."""
    with workers_starting(given):
        lab = with_paid_layout(given)
        boards = _unfiltered_boards(lab)
    scores = ActionScores.of(lab, boards, 0.0)
    seeds = game_seeds(lab.recipe.seed, "games", lab.recipe.audit.games)
    others = {name: _baseline(lab, name, seeds) for name in baselines(lab.game)}
    result = _audit(scores, seeds, others)
    if changes_with_progress(lab):
        end = _audit(ActionScores.of(lab, boards, 1.0), seeds, others)
        both = findings_at_both_ends(result.findings, end.findings)
        result.update(end=end, hacks=result.hacks + end.hacks, findings=both)
    if lab is not given:
        result.findings.append(_layout_note(lab))
    return result, scores


def _layout_note(lab: BaseLab) -> str:
    layout = excerpt(lab.recipe.reply.layout, 500)
    text = f"Note: some terms do not pay plain replies, so the audit used the layout {layout}. Give it as reply.layout."
    if lab.recipe.train.response == "choice":
        return f"{text} Under `choice` a run writes plain replies, and would earn nothing there."
    return text


def _unfiltered_boards(lab: BaseLab) -> list[Sample]:
    """The boards that `data.drop_flat` would hide are the ones that an audit must show."""
    data = lab.recipe.data.model_copy(update={"drop_flat": False})
    return make_boards(replace(lab, recipe=lab.recipe.model_copy(update={"data": data}))).train


def _audit(scores: ActionScores, seeds: list[int], others: dict[str, Games]) -> Audit:
    lab, recipe = scores.lab, scores.lab.recipe
    tried, noise, by_lines, examples = steady_trials(lab, scores.samples, scores.progress)
    hacks, notes = probe(
        lab, scores.samples, scores.progress, faults.noise_margin(noise, weights_at(recipe, scores.progress))
    )
    found = [
        *faults.unsteady(lab, noise),
        *faults.never_paying(lab, [scores.raw, tried], examples[0]),
        *faults.newline_blind(lab, by_lines, noise, examples[1]),
        *faults.drowned(lab, scores.settled, scores.progress),
    ]
    # With credit, each move of the follower costs as much as this many.
    seeds = seeds[: max(_TRIAL_GAMES, len(seeds) // max(1, recipe.credit.horizon * recipe.credit.rollouts))]
    result = Audit(
        format=FORMAT,
        kind="audit",
        name=recipe.name,
        recipe=recipe.to_data(),
        response=recipe.train.response,
        scaling=recipe.train.scaling,
        group_size=recipe.train.num_generations,
        credit=recipe.credit.model_dump(),
        group_terms=list(group_terms(lab)),
        boards=len(scores.samples),
        follower=_until_known(lab, FOLLOWER, seeds, [], scores.progress),
        baselines=others,
        drop_flat=recipe.data.drop_flat,
        flat_groups=scores.flat_groups(),
        flat_boards=scores.flat_boards(),
        terms=scores.terms(),
        never_separated=scores.never_separated(),
        levels=scores.levels(),
        hacks=[asdict(hack) for hack in hacks],
        faults=[fault._asdict() for fault in found],
        drawn=None,
        comparisons=[],
        findings=[],
        end=None,
    )
    result.findings.extend(findings(scores, result, hacks, notes))
    return result


def _baseline(lab: BaseLab, player: str, seeds: list[int]) -> Games:
    """A few games show how long this player's are, and so how many fit in `audit.baseline_moves`."""
    trial = play_games(lab, player, seeds[:_TRIAL_GAMES])
    affordable = lab.recipe.audit.baseline_moves * len(trial) // max(1, sum(game.moves for game in trial))
    return _until_known(lab, player, seeds[:affordable], trial)


def _until_known(lab: BaseLab, player: str, seeds: list[int], played: list[Outcome], progress: float = 0.0) -> Games:
    """The rest of the games. The default number gives way where scores vary so little that fewer will do."""
    played = played + play_games(lab, player, seeds[len(played) : _TELLING_GAMES], progress)
    games = summarise(played)
    known = games["ci95"] and games["ci95"][1] - games["mean_score"] < _CLOSE_ENOUGH * abs(games["mean_score"])
    if known and lab.recipe.audit.games == schema.Audit().games:
        return games
    return summarise(played + play_games(lab, player, seeds[len(played) :], progress))
