"""One convolution that steps from window to window, two of 2×2, and a small head."""

from torch import Tensor, nn
from torch.nn.functional import embedding

from rewardlab_plugins.learners.neural.network import Network, squares
from rewardlab_plugins.learners.neural.windows import Encoded


class Convolutions(Network):
    def build(self, features: int, grid: int, width: int, actions: int) -> list[list[nn.Linear]]:
        self.window, self.near = nn.Linear(features, width // 4), nn.Linear(4 * (width // 4), width)
        self.far, self.whole = nn.Linear(4 * width, width), nn.Linear((grid - 2) ** 2 * width, width)
        self.head = nn.Linear(width, actions)
        return [[self.window, self.near, self.far, self.whole, self.head]]

    def forward(self, encoded: Encoded) -> Tensor:
        hidden = embedding(encoded.rows, self.window(encoded.features).relu())
        for layer in (self.near, self.far):
            hidden = layer(squares(hidden)).relu()
        logits: Tensor = self.head(self.whole(hidden.flatten(1)).relu())
        return logits
