"""Train a real model through TRL. No other package imports torch, and this one only once it must."""

import logging
import os

# Building a TRL trainer reports usage to the Hub, unless this is set before the import.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

from rewardlab.training.entry import load_player, run, validate

# Its one warning, on import, is about the CPU kernel that `load_model` switches off.
logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)

__all__ = ["load_player", "run", "validate"]
