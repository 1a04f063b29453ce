"""What a reasoner plugin provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic

from rewardlab.api.domain import State
from rewardlab.api.replies import reasoning_of


class Reasoner(ABC, Generic[State]):
    """A reasoner writes true statements about a state for the warm-up to teach, and checks a model's statements."""

    @abstractmethod
    def write(self, state: State) -> str:
        """Write reasoning about the state in which every claim is true. It must not say which action to take."""

    @abstractmethod
    def check(self, state: State, reasoning: str) -> Sequence[bool]:
        """Tell for each expected claim whether it is true.

        Count a missing claim as false, or saying little would pay.
        """

    def true_share(self, state: State, reply: str) -> float:
        """Return the share of a whole reply's claims that hold, or 0 if it has none."""
        claims = self.check(state, reasoning_of(reply))
        return sum(map(bool, claims)) / len(claims) if claims else 0.0
