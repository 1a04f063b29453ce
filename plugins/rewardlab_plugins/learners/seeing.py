"""The learners that see only images. Their networks are in `neural`, which loads torch."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from numpy.typing import NDArray
from pydantic import Field

from rewardlab import Learner, Lesson, Setup

if TYPE_CHECKING:
    from rewardlab_plugins.learners.neural.network import Network

Grid = Annotated[int, Field(ge=3, le=16)]
Window = Annotated[int, Field(ge=4, le=64)]
Width = Annotated[int, Field(ge=8, le=2048)]
DINOV2 = "facebook/dinov2-small"


class _Neural(Learner):
    sees, learning_rate, renews = "images", 0.01, True
    network: "Network"

    def logits(self, seen: Sequence[Any]) -> NDArray[Any]:
        return self.network.logits(seen)

    def learn(self, lesson: Lesson) -> None:
        self.network.learn(lesson)

    def weights(self) -> Mapping[str, NDArray[Any]]:
        return self.network.weights()

    def restore(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self.network.restore(weights)


class Conv(_Neural):
    """Learn from the pixels, with three convolutions of up to `width` channels.

    The image is scaled to `grid` × `grid` windows of `window` pixels, which are the first convolution's steps.
    """

    def __init__(self, setup: Setup, *, grid: Grid = 4, window: Window = 16, width: Width = 128) -> None:
        from rewardlab_plugins.learners.neural import convolutions, windows

        self.network = convolutions.Convolutions(setup, windows.Pixels(grid, window), width)


class Dinov2(_Neural):
    """Learn `conv`'s layers on what a frozen DINOv2 makes of each of `grid` × `grid` windows.

    With `by_window`, DINOv2 sees each window alone, and its output is cached by the pixels. Otherwise it sees the whole
    image, at a patch a window.
    """

    def __init__(
        self, setup: Setup, *, grid: Grid = 4, by_window: bool = True, width: Width = 128, model: str = DINOV2
    ) -> None:
        from rewardlab_plugins.learners.neural import convolutions, dino

        self.network = convolutions.Convolutions(setup, dino.Dino(grid, model, by_window), width)


class Jepa(_Neural):
    """Predict the next board's embedding for each action, and choose by those predictions.

    It embeds each of `grid` × `grid` windows, from `window` pixels across or from a frozen DINOv2's output.
    """

    def __init__(
        self,
        setup: Setup,
        *,
        encoder: Literal["pixels", "dinov2"] = "pixels",
        grid: Grid = 4,
        window: Window = 16,
        width: Width = 128,
        model: str = DINOV2,
    ) -> None:
        from rewardlab_plugins.learners.neural import dino, jepa, windows

        frozen = windows.Pixels(grid, window) if encoder == "pixels" else dino.Dino(grid, model, by_window=True)
        self.network = self._predictor = jepa.Predictor(setup, frozen, width)

    def measures(
        self, seen: Sequence[Any], results: Sequence[Sequence[Any]], legal: NDArray[Any]
    ) -> Mapping[str, float | Sequence[float]]:
        return self._predictor.measures(seen, results, legal)
