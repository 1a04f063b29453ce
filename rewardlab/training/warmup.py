"""Teach the reply format, and nothing else: every answer is drawn uniformly, without a look at the prompt."""

import random
from collections.abc import Sequence

import torch

from rewardlab.api.luck import luck
from rewardlab.api.replies import ReplyFormat, format_of
from rewardlab.boards import Sample
from rewardlab.errors import UserError
from rewardlab.models.model import LanguageModel
from rewardlab.terminal import progress

THOUGHTS = ("I look at the board.", "I compare the moves.", "I pick the best move.")
TASK_THOUGHTS = ("I read the problem.", "I work it out.", "I check my work.")
REPLIES_A_BOARD = 4


def example_replies(replies: ReplyFormat, answers: Sequence[str], count: int, rng: random.Random) -> list[str]:
    thoughts = THOUGHTS if replies.actions else TASK_THOUGHTS
    return [replies.write(rng.choice(answers), rng.choice(thoughts)) for _ in range(count)]


def warm_up(model: LanguageModel, boards: Sequence[Sample]) -> None:
    lab, settings = model.lab, model.train.warmup
    rng = random.Random(luck(lab.recipe.seed, "warm-up"))
    if not (answers := lab.game.actions or [sample.state.answer for sample in boards if sample.state.answer]):
        raise UserError("train.warmup.steps: the warm-up draws from the stored answers, and this task has none.")
    weights = [weight for weight in model.network.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, settings.learning_rate, betas=(0.9, 0.95), weight_decay=0)
    # The rate falls to zero, so that the last few random answers leave no favourite action.
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, settings.steps)
    with progress("Format warm-up", settings.steps) as advance:
        for _ in range(settings.steps):
            for sample in rng.choices(boards, k=settings.batch_size):  # One at a time, to bound memory.
                texts = example_replies(format_of(lab.game), answers, REPLIES_A_BOARD, rng)
                replies = [model.codec.reply_tokens(text) for text in texts]
                log_probs, _ = model.token_log_probs(model.network, [sample.view] * len(replies), replies)
                loss = -log_probs.sum() / sum(map(len, replies))
                torch.autograd.backward(loss / settings.batch_size)
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            decay.step()
            advance(status=f"loss {loss.item():.3f}")
