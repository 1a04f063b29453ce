"""Teach the reply format and, with a reasoner, true reasoning. Answers are random: the reward teaches play."""

import random
from collections.abc import Sequence

import torch

from rewardlab.api.luck import luck
from rewardlab.api.replies import ReplyFormat, format_of
from rewardlab.base.errors import UserError
from rewardlab.base.terminal import progress
from rewardlab.boards import Boards
from rewardlab.models.model import LanguageModel
from rewardlab.models.muon import Muon
from rewardlab.processes.pool import chunked
from rewardlab.recipe import BaseLab
from rewardlab.recipe.prompts import View
from rewardlab.recipe.reasoners import reasoner_of
from rewardlab.rollout import Pool, named_policies

THOUGHTS = ("I look at the board.", "I compare the moves.", "I pick the best move.")
TASK_THOUGHTS = ("I read the problem.", "I work it out.", "I check my work.")
REPLIES_A_BOARD = 4
GAMES_AT_ONCE = 64


def example_replies(replies: ReplyFormat, answers: Sequence[str], count: int, rng: random.Random) -> list[str]:
    thoughts = THOUGHTS if replies.actions else TASK_THOUGHTS
    return [replies.write(rng.choice(answers), rng.choice(thoughts)) for _ in range(count)]


def warm_up(model: LanguageModel, boards: Boards) -> None:
    lab, train, settings = model.lab, model.train, model.train.warmup
    rng, replies = random.Random(luck(lab.recipe.seed, "warm-up")), format_of(lab.domain)
    if not (answers := replies.actions or [sample.state.answer for sample in boards.train if sample.state.answer]):
        raise UserError("train.warmup.steps: the warm-up draws from the stored answers, and this task has none.")
    reasoner = reasoner_of(lab.recipe)

    def examples(view: View) -> list[str]:
        if not reasoner:
            return example_replies(replies, answers, REPLIES_A_BOARD, rng)
        return [replies.write(rng.choice(lab.domain.legal(view.state) or answers), reasoner.write(view.state))]

    views = _played(lab, boards) if settings.player else [sample.view for sample in boards.train]
    weights = [weight for weight in model.network.parameters() if weight.requires_grad]
    optimizer = (
        Muon(weights, settings.learning_rate)
        if train.optim == "muon"
        else torch.optim.AdamW(weights, settings.learning_rate, betas=(0.9, 0.95), weight_decay=0)
    )
    # The rate falls to zero, so that the last few random answers leave no favourite action.
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, settings.steps)
    boards_a_pass = max(1, train.batch_size // train.num_generations)  # As in GRPO, to bound memory.
    with progress("Warm-up", settings.steps) as advance:
        for _ in range(settings.steps):
            for part in chunked(rng.choices(views, k=settings.batch_size), boards_a_pass):
                lessons = [(view, model.codec.reply_tokens(text)) for view in part for text in examples(view)]
                log_probs, _ = model.token_log_probs(model.network, *zip(*lessons, strict=True))
                loss = -log_probs.sum() / sum(len(tokens) for _, tokens in lessons)
                torch.autograd.backward(loss * len(part) / settings.batch_size)
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            decay.step()
            advance(status=f"loss {loss.item():.3f}")


def _played(lab: BaseLab, boards: Boards) -> list[View]:
    """Collect boards for the warm-up from the games of `train.warmup.player`. That player's moves are not taught."""
    settings, held_out = lab.recipe.train.warmup, {sample.state for sample in boards.test}
    pool = Pool(lab.game, luck(lab.recipe.seed, "warm-up"), GAMES_AT_ONCE, held_out)
    policy, views = named_policies(lab)[str(settings.player)], list[View]()
    while len(views) < settings.steps * settings.batch_size:
        views += (shown := [match.view for match in pool.matches])
        pool.advance(policy(shown))
    return views
