"""The grid as an image."""

from typing import Annotated

from PIL import Image, ImageDraw, ImageFont
from pydantic import Field

from rewardlab import Game, for_game
from rewardlab_plugins.sudoku.grid import Grid, box_shape, size_of


@for_game("sudoku")
def sudoku_grid(
    game: Game[Grid], state: Grid, seed: int, *, size: Annotated[int, Field(ge=64, le=2048)] = 256
) -> Image.Image:
    """Draw the grid `size` pixels wide, in black on white, with heavy lines around the boxes."""
    count = size_of(state)
    cell = size / count
    image = Image.new("RGB", (size, size), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(0.65 * cell)
    height, width = box_shape(count)
    heavy = max(2, size // 64)
    for line in range(count + 1):
        at = min(line * cell, size - 1)
        draw.line((0, at, size, at), "black", 1 if line % height else heavy)
        draw.line((at, 0, at, size), "black", 1 if line % width else heavy)
    for index, digit in enumerate(state):
        if digit:
            centre = (index % count + 0.5) * cell, (index // count + 0.5) * cell
            draw.text(centre, str(digit), "black", font, anchor="mm")
    return image
