"""A joint-embedding predictive architecture: embed each window, and predict what each action does to the embeddings."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

from rewardlab import Lesson
from rewardlab_plugins.learners.neural.network import Network, squares
from rewardlab_plugins.learners.neural.windows import Encoded

SIZE = 16  # Of a window's embedding.
PREDICTION_WEIGHT, CROWDING_WEIGHT = 10.0, 10.0


class Predictor(Network):
    def build(self, features: int, grid: int, width: int, actions: int) -> list[list[nn.Linear]]:
        self.encoder = _layers(features, width // 2, SIZE)
        self.along_rows, self.along_columns = (
            _layers(grid * SIZE, width, width, actions * grid * SIZE) for _ in range(2)
        )
        self.square, self.value = (
            nn.Linear(4 * (SIZE + 1), width // 4),
            _layers((grid - 1) ** 2 * (width // 4), width // 2, 1),
        )
        chains = self.encoder, self.along_rows, self.along_columns, [self.square, *self.value]
        return [[layer for layer in chain if isinstance(layer, nn.Linear)] for chain in chains]

    def forward(self, encoded: Encoded) -> Tensor:
        now = embedding(encoded.rows, self._embed(encoded))
        return self._values(now, self._predict(now))

    def losses(self, lesson: Lesson) -> Tensor:
        actions, reached = lesson.transitions()
        encoded = self.encode([*lesson.seen, *reached])
        windows = self._embed(encoded)
        now, after = embedding(encoded.rows, windows).chunk(2)
        predictions = self._predict(now)
        error = (predictions[range(len(now)), actions.tolist()] - after.detach()).square().sum(-1).mean()
        # Least when the distinct windows point in all directions, and greatest when they have collapsed to one.
        crowding = (windows.T @ windows / len(windows)).square().sum()
        policy = self.policy_loss(self._values(now, predictions), lesson)
        return policy + PREDICTION_WEIGHT * error + CROWDING_WEIGHT * crowding

    @torch.no_grad()
    def measures(self, seen: Sequence[Any], results: Sequence[Sequence[Any]], legal: NDArray[Any]) -> dict[str, Any]:
        """Measure how often an action's predicted embedding is nearest to that action's true result."""
        now, *others = (embedding(each.rows, self._embed(each)) for each in map(self.encode, [seen, *results]))
        outcomes = torch.stack(others, 1).flatten(2)
        nearest = torch.cdist(self._predict(now).flatten(2), outcomes).argmin(2).tolist()
        right = [
            fmean(results[nearest[board][action]][board] == results[action][board] for action in row.nonzero()[0])
            for board, row in enumerate(legal)
        ]
        variances = torch.linalg.svdvals((now - now.mean(0)).flatten(1)).square() / len(now)
        return {
            "next_board_found": right,
            "embedding_variance": float(variances.sum() / now[0, ..., 0].numel()),
            "embedding_rank": float(torch.special.entr(variances / variances.sum().clamp(min=1e-12)).sum().exp()),
        }

    def _embed(self, encoded: Encoded) -> Tensor:
        return normalize(self.encoder(encoded.features))

    def _predict(self, now: Tensor) -> Tensor:
        """Predict each window's embedding after each action, from the windows in its row and column."""
        boards, grid = now.shape[:2]
        across = self.along_rows(now.flatten(2)).view(boards, grid, -1, grid, SIZE)
        down = self.along_columns(now.transpose(1, 2).flatten(2)).view(boards, grid, -1, grid, SIZE)
        predictions: Tensor = across.transpose(1, 2) + down.permute(0, 2, 3, 1, 4)
        return predictions

    def _values(self, now: Tensor, predictions: Tensor) -> Tensor:
        """Compute each action's logit from its predicted board, and from how much each window would change."""
        change = (predictions - now[:, None]).square().sum(-1, keepdim=True)
        hidden = self.square(squares(torch.cat([predictions, change], -1).flatten(0, 1))).relu()
        values: Tensor = self.value(hidden.flatten(1))
        return values.view(predictions.shape[:2])


def _layers(*sizes: int) -> nn.Sequential:
    return nn.Sequential(*[layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())][:-1])
