"""Train a real model through TRL. Torch loads only once the cheap checks have passed."""

from rewardlab.training.entry import run, validate

__all__ = ["run", "validate"]
