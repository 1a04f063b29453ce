"""Load and run models: language models, small learners and chat servers. Torch loads only once a model does."""

import logging
import os
from pathlib import Path

from rewardlab.api.luck import luck
from rewardlab.recipe import BaseLab
from rewardlab.rollout import Policy

# Building a TRL trainer reports usage to the Hub, unless this is set before the import.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Its one warning, on import, is about the CPU kernel that `load_model` switches off.
logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)

# Names a folder in which runs share a frozen tower's outputs.
FEATURES_VARIABLE = "REWARDLAB_FEATURE_CACHE"


def load_policy(lab: BaseLab, adapter: Path | None, *, greedy: bool = False) -> Policy:
    """Load the recipe's model as a policy, with a trained adapter if one is given."""
    from rewardlab.models.model import LanguageModel

    return LanguageModel.load(lab, adapter).policy(luck(lab.recipe.seed, "play"), greedy=greedy)
