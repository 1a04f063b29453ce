"""Boards and captions as a GIF."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from textwrap import wrap

from PIL import Image, ImageDraw, ImageFont, ImageOps

from rewardlab.files import replacing
from rewardlab.prompts import Picture
from rewardlab.terminal import printable

BOARD, MARGIN = 256, 16
COLUMNS, LINE, FONT_SIZE = 40, 18, 14
MILLISECONDS, LAST_MILLISECONDS = 400, 2500


def write_film(frames: Sequence[tuple[Picture, Sequence[str]]], path: Path) -> None:
    captions = [[part for line in lines for part in wrap(printable(line), COLUMNS) or [""]] for _, lines in frames]
    height = max(BOARD, LINE * max(map(len, captions))) + 2 * MARGIN
    images = [_draw(picture, lines, height) for (picture, _), lines in zip(frames, captions, strict=True)]
    durations = [MILLISECONDS] * (len(images) - 1) + [LAST_MILLISECONDS]
    with replacing(path) as draft:
        images[0].save(draft, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0)


def _draw(picture: Picture, lines: Sequence[str], height: int) -> Image.Image:
    width = BOARD + 3 * MARGIN + round(_font(FONT_SIZE).getlength("x" * COLUMNS))
    image = Image.new("RGB", (width, height), "white")
    board = _text_picture(picture) if isinstance(picture, str) else picture
    image.paste(ImageOps.contain(board, (BOARD, BOARD), Image.Resampling.BOX), (MARGIN, MARGIN))
    for number, line in enumerate(lines):
        ImageDraw.Draw(image).text((BOARD + 2 * MARGIN, MARGIN + LINE * number), line, "black", _font(FONT_SIZE))
    return image.quantize(32, Image.Quantize.FASTOCTREE)


def _text_picture(text: str) -> Image.Image:
    font, lines = _font(4 * FONT_SIZE), printable(text).splitlines() or [""]
    image = Image.new("RGB", (1 + round(max(map(font.getlength, lines))), 4 * LINE * len(lines)), "white")
    ImageDraw.Draw(image).multiline_text((0, 0), "\n".join(lines), "black", font, spacing=LINE)
    return image


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    from matplotlib import get_data_path  # It bundles a monospaced font, which Pillow does not.

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSansMono.ttf"), size)
