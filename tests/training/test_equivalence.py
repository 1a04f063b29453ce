"""The shared path against TRL's own GRPOTrainer."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from datasets import Dataset
from torch.nn.functional import linear
from trl import GRPOConfig, GRPOTrainer

from helpers import PAIR, lab_of, plugin_file
from rewardlab.boards import Sample, make_boards
from rewardlab.models import lora
from rewardlab.models.model import LanguageModel
from rewardlab.models.muon import Muon
from rewardlab.models.support import STOCK_ONLY
from rewardlab.runlog import RunFolder
from rewardlab.scoring import Group, advantages, score, weights_at
from rewardlab.training.choice import ChoiceTrainer
from rewardlab.training.feed import Feed
from rewardlab.training.runner import make_trainer
from rewardlab.training.settings import trl_config
from rewardlab.training.trainer import SharedTrainer

LETTERS = "return sum(map(ord, turn.completion)) % 7"
CLOSE = {"rtol": 1e-3, "atol": 1e-4}
RELATIVES = ["smol2", "qwen2_vl", "qwen2", "qwen3"]
GROUPS = [0] * 4 + [1] * 4
REPLIES = [
    "<think>I look</think><answer>up</answer>",
    "<think>I look</think><answer>left</answer>",
    "<think>I look</think><answer>left</answer>",
    "no",
    "<think>the board</think><answer>down</answer>",
    "<answer>right</answer>",
    "<think>",
    "",
]


def loaded(lab):
    """A model whose adapter is not zero, so that both of LoRA's halves have gradients."""
    model = LanguageModel.load(lab)
    nudge(model.network, seed=1)
    return model


def nudge(model, seed):
    generator = torch.Generator().manual_seed(seed)
    for name, weight in model.named_parameters():
        if "lora_B.default" in name:
            weight.data += 0.05 * torch.randn(weight.shape, generator=generator).to(weight)


def step(trainer, rows):
    """The batch, loss and gradients of one pass, with the policy moved off its KL reference."""
    nudge(trainer.model, seed=2)
    trainer.model.train()
    if trainer.args.activation_checkpointing:
        trainer.model.activation_checkpointing_enable()
    trainer.current_gradient_accumulation_steps = 1
    batch = trainer._generate_and_score_completions(rows)
    loss = trainer.compute_loss(trainer.model, batch)
    loss.backward()
    weights = trainer.model.named_parameters()
    return batch, loss.item(), {name: weight.grad for name, weight in weights if weight.requires_grad}


def ours(lab, folder):
    model = loaded(lab)
    return make_trainer(
        model, Feed(model, make_boards(lab), RunFolder(folder)), RunFolder(folder), SimpleNamespace(add=list)
    )


def stock(lab, folder, replies):
    """TRL's trainer, on PEFT's own layers."""
    unshared = lab.recipe.train.model_copy(update={"share_work": False})
    model = loaded(replace(lab, recipe=lab.recipe.model_copy(update={"train": unshared})))
    feed = Feed(model, make_boards(lab), RunFolder(folder))
    samples = [feed.sample(group, 0) for group in GROUPS]

    def term(index):
        def reward(completions, **_):
            cases = zip(samples, completions, GROUPS, strict=True)
            return [score(lab, [Group(s.state, feed.luck(g), [c[0]["content"]])]).raw[0, index] for s, c, g in cases]

        return reward

    trainer = GRPOTrainer(
        model=model.network,
        processing_class=model.codec.processor,
        reward_funcs=[term(index) for index in range(len(lab.labels))],
        args=trl_config(lab.recipe, folder),
        train_dataset=Dataset.from_list([{"prompt": [{"role": "user", "content": ""}]}] * 8),
    )
    trainer._generate_single_turn = lambda *_: (replies, None, None)
    return trainer, [{"prompt": model.codec.chat(sample.view)} for sample in samples]


@pytest.mark.parametrize(
    ("model", "extra"),
    [
        ("smol", []),
        ("smol", ["train.beta=0.5"]),
        ("smol", ["model.freeze_tower=false", "train.entropy_coef=0"]),
        ("qwen", []),
        ("qwen", ["train.beta=0.5", "train.temperature=0.9", "train.loss_type=bnpo"]),
        ("qwen", ["train.beta=0.5", "model.freeze_tower=false"]),
        ("llama", ["train.beta=0.5"]),
        ("smol", ["model.layers=1"]),
        ("llama", ["train.trl.activation_checkpointing=true"]),
        *(pytest.param(model, [], marks=pytest.mark.slow) for model in RELATIVES),
    ],
    ids=str,
)
@pytest.mark.parametrize("limit", [512, 16], ids=["small", "as if large"])
def test_loss_and_gradients_equal_stock(quick, tmp_path, monkeypatch, model, extra, limit):
    monkeypatch.setattr("rewardlab.models.decoder.FEW_KEYS", limit)
    monkeypatch.setattr("rewardlab.models.log_probs.LOGITS_A_PIECE", limit * 2**13)
    lab = lab_of(*quick(model, "think"), "train.max_completion_length=64", *extra)
    trainer = ours(lab, tmp_path)
    assert trainer.language_model.stock_reason is None
    replies = [trainer.language_model.codec.reply_tokens(reply) for reply in REPLIES]
    trainer._sample = lambda views: replies
    _, loss, gradients = step(trainer, GROUPS)
    _, stock_loss, stock_gradients = step(*stock(lab, tmp_path, replies))

    assert loss == pytest.approx(stock_loss, abs=1e-5)
    assert gradients.keys() == stock_gradients.keys()
    for name, expected in stock_gradients.items():
        assert expected.norm() > 0, name
        assert (gradients[name] - expected).norm() < 1e-3 * expected.norm(), name


@pytest.mark.parametrize(
    "scaling",
    [
        "scale_rewards=group",
        "scale_rewards=batch",
        "scale_rewards=none",
        "multi_objective_aggregation=normalize_then_sum",
    ],
)
@pytest.mark.parametrize("rewards", ["{mine: {weight: 0.7}, tag_presence: {weight: 0.3}}", "{mine: null}"])
def test_advantages_equal_trls(quick, tmp_path, scaling, rewards):
    sometimes = plugin_file(tmp_path, "return len(turn.completion) / 7 if 'left' not in turn.completion else None")
    lab = lab_of(*quick("llama", "think"), *sometimes, f"rewards={rewards}", f"train.{scaling}")
    trainer = ours(lab, tmp_path)
    trainer._sample = lambda views: [trainer.language_model.codec.reply_tokens(reply) for reply in REPLIES]
    batch, _, _ = step(trainer, GROUPS)
    raw = trainer.scored.raw.reshape(2, 4, -1)
    assert np.isnan(raw).any()
    assert advantages(raw, weights_at(lab.recipe, 0), lab.recipe.train).ravel() == pytest.approx(
        batch["advantages"].cpu(), abs=1e-5
    )


@pytest.mark.parametrize(
    "model", ["smol", "qwen", "llama", *(pytest.param(model, marks=pytest.mark.slow) for model in RELATIVES)]
)
def test_generation_equals_the_models_own(quick, model):
    """Under the text renderer, prompts differ in length too."""
    models = [loaded(lab_of(*quick(model, "think"), f"train.share_work={share}")) for share in (True, False)]
    views = [sample.view for sample in make_boards(models[0].codec.lab).train[:5]]
    replies = [model.generate([*views, views[0]], greedy=True) for model in models]
    assert replies[0] == replies[1]
    assert len(replies[0][0]) == 6


@pytest.mark.parametrize(
    ("model", "extra"),
    [
        ("qwen", "train.beta=0.5"),
        ("llama", "model.layers=1"),
        ("smol", "model={tower_by_cell: true, cells_apart: true}"),
    ],
)
def test_a_pass_that_reuses_generations_products_gives_the_same_gradients(quick, tmp_path, monkeypatch, model, extra):
    settings = "train={top_k: 2, trl: {activation_checkpointing: false}}"
    lab = lab_of(*quick(model, "think"), extra, settings, *plugin_file(tmp_path, LETTERS), "rewards={mine: null}")
    reusing, fresh, products = ours(lab, tmp_path), ours(lab, tmp_path), []
    monkeypatch.setattr(lora, "_product", lambda *given: products.append(1) or linear(*given))
    fresh._sample = fresh.language_model.generate
    (batch, loss, gradients), fewer = step(reusing, GROUPS), len(products)
    _, fresh_loss, fresh_gradients = step(fresh, GROUPS)
    assert len(products) - fewer == fewer + len(gradients) // 2
    assert batch["advantages"].any()
    assert loss == pytest.approx(fresh_loss, abs=1e-5)
    for name, expected in fresh_gradients.items():
        assert (gradients[name] - expected).norm() < 1e-3 * expected.norm(), name


def test_sampled_replies_follow_the_trained_distribution(quick):
    model = loaded(lab_of(*quick("qwen", "think"), "train={max_completion_length: 3, temperature: 0.08}"))
    view = make_boards(model.lab).train[0].view
    torch.manual_seed(0)
    replies = [tuple(reply) for reply in model.generate([view] * 4000)]
    common = sorted(set(replies), key=replies.count)[-4:]
    log_probs, _ = model.token_log_probs(model.network, [view] * len(common), common)
    assert len(common) == 4
    assert [replies.count(reply) / 4000 for reply in common] == pytest.approx(log_probs.sum(1).exp().tolist(), abs=0.03)


@pytest.mark.parametrize("beta", [0, 0.5])
def test_choice_trains_on_the_distribution_it_sampled_from(quick, tmp_path, beta):
    """Reusing the sampling pass gives the gradients of a fresh pass through the model's own forward."""
    rows = GROUPS
    reusing = ours(lab_of(*quick("qwen"), f"train.beta={beta}", "train.temperature=0.7"), tmp_path)
    passes = []
    reusing.model.get_decoder().norm.register_forward_hook(lambda *_: passes.append(1))
    batch, loss, gradients = step(reusing, rows)
    assert len(passes) == (2 if beta else 1)

    plain = ours(lab_of(*quick("qwen"), f"train.beta={beta}", "train={temperature: 0.7, share_work: false}"), tmp_path)
    plain._draw = lambda *_: batch["completion_ids"].view(2, 4).tolist()
    _, plain_loss, plain_gradients = step(plain, rows)
    assert loss == pytest.approx(plain_loss, abs=1e-5)
    for name, expected in plain_gradients.items():
        assert (gradients[name] - expected).norm() < 1e-3 * expected.norm(), name


@pytest.mark.parametrize(
    "extra",
    [
        "train.beta=0",
        "train={beta: 0.5, num_iterations: 2, scale_rewards: batch, loss_type: grpo}",
        "train={steps_per_generation: 2, per_device_train_batch_size: 4, scale_rewards: none}",
        "train.multi_objective_aggregation=normalize_then_sum",
    ],
)
def test_choices_batch_and_metrics_equal_those_that_trl_makes_of_the_same_draws(quick, tmp_path, extra):
    unpadded = "train.trl.pad_to_multiple_of=1"  # On some GPUs TRL pads its batch by default.
    lab = lab_of(*quick("llama"), "rewards={board_shape: null, legal_move: {weight: 3}}", unpadded, extra)
    lean, theirs = ours(lab, tmp_path), ours(lab, tmp_path)
    batch, loss, gradients = step(lean, GROUPS)
    tokens = torch.tensor(lean.codec.action_tokens, device=lean.model.device)

    def by_token(model, input_ids, *_, **__):
        actions = (input_ids[:, 1:] == tokens).int().argmax(1)
        numbered = torch.stack([input_ids[:, 0], actions], 1)
        return ChoiceTrainer._get_per_token_logps_and_entropies(theirs, model, numbered)

    theirs._sample = lambda views: tokens[batch["completion_ids"]].tolist()
    theirs._get_per_token_logps_and_entropies = by_token
    theirs._generate_and_score_completions = partial(SharedTrainer._generate_and_score_completions, theirs)
    their_batch, their_loss, their_gradients = step(theirs, GROUPS)

    assert batch["advantages"].any()
    torch.testing.assert_close(batch | {"completion_ids": tokens[batch["completion_ids"]]}, their_batch, **CLOSE)
    assert loss == pytest.approx(their_loss, rel=1e-3, abs=1e-4)
    for name, expected in their_gradients.items():
        assert (gradients[name] - expected).norm() < 1e-3 * expected.norm(), name
    metrics = lean._metrics["train"]
    assert {"reward", "entropy", "rewards/legal_move/std"} <= metrics.keys()
    for name in metrics.keys() - {"completions/clipped_ratio"}:  # TRL takes a lone action for a reply that was cut.
        assert metrics[name] == pytest.approx(theirs._metrics["train"][name], rel=1e-3, abs=1e-4), name


@pytest.mark.parametrize(("legal_only", "legality"), [(False, 0), (True, 0), (True, 0.6), (False, 0.6)])
def test_choice_gives_the_gradient_of_grpo_written_out_on_the_stock_model(quick, tmp_path, legal_only, legality):
    settings = f"train={{legal_only: {legal_only}, legality_coef: {legality}, temperature: 0.7}}"
    overrides = [*quick(), settings, "rewards={merge_points: null, expectimax: null}"]
    trainer = ours(lab_of(*overrides), tmp_path)
    trainer.feed.sample = lambda group, step: Sample(
        trainer.lab.game.decode([[[2, 2, 4, 8], *PAIR[1:]], PAIR[::-1]][group]), 1, 0
    )
    batch, _, gradients = step(trainer, GROUPS)

    stock_model = loaded(lab := lab_of(*overrides, "train.share_work=false"))
    network, codec, objective = stock_model.network, stock_model.codec, 0
    nudge(network, seed=2)
    for group, [pick], advantage in zip(GROUPS, batch["completion_ids"].tolist(), batch["advantages"], strict=True):
        sample = trainer.samples[group]
        tokens = [codec.tokenizer.encode(action, add_special_tokens=False)[0] for action in lab.game.actions]
        logits = network(**codec.encode([sample.view]).to(network.device)).logits[0, -1, tokens] / 0.7
        legal = [lab.game.actions.index(action) for action in lab.game.legal(sample.state)]
        drawable = legal if legal_only else [0, 1, 2, 3]
        log_probs = logits[drawable].log_softmax(0)
        objective += advantage * log_probs[drawable.index(pick)] - 0.3 * (log_probs.exp() * log_probs).sum()
        objective += legality * logits.softmax(0)[legal].sum().log()
    (-objective / len(GROUPS)).backward()
    assert batch["advantages"].any()
    for name, gradient in gradients.items():
        expected = network.get_parameter(name).grad
        assert (gradient - expected).norm() < 1e-3 * expected.norm(), name


def test_the_settings_that_need_the_stock_path_have_trls_defaults():
    assert {key: GRPOConfig.__dataclass_fields__[key].default for key in STOCK_ONLY} == STOCK_ONLY


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="an older torch has no Muon to compare with")
@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_muon_steps_as_torchs_does_up_to_its_rounding(shape):
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.full(shape, 0.01)) for _ in range(2))
    options = {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.5}
    optimizers = Muon([ours], **options), torch.optim.Muon([theirs], adjust_lr_fn="match_rms_adamw", **options)
    for slope in torch.randn(4, *shape):
        ours.grad, theirs.grad = slope.clone(), slope.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.05 * theirs.norm()
