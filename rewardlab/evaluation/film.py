"""A game as a GIF: the board, the score, each action's chance or the reasoning, and what the move earned."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from textwrap import wrap

from PIL import Image, ImageDraw, ImageFont, ImageOps

from rewardlab.base.files import replacing
from rewardlab.base.terminal import printable
from rewardlab.recipe.prompts import Picture

BOARD, MARGIN, PANEL = 256, 20, 300
COLUMNS, LINE, BAR_LINE, HEADER = 41, 16, 22, 66
MOST_BARS = 4
BACKGROUND, INK, QUIET, CHOSEN, TRACK = "#1c2029", "#f2f4f8", "#98a2b3", "#ffd23f", "#323949"
# A long game speeds up to last about a minute, but starts and ends at a pace that can be followed.
SLOWEST, FASTEST, FILM, LAST_MILLISECONDS = 400, 70, 50_000, 3000
READING = 1500  # Milliseconds for a move with reasoning, in place of the slowest.
MOST_FRAMES, WHOLE_ENDS = 400, 20  # A longer game skips moves, but none of its first and last.
REASONING_COLUMNS, REASONING_LINE = 31, 22


@dataclass(frozen=True)
class Still:
    picture: Picture
    title: str
    score: float
    lines: Sequence[str]
    chances: dict[str, float] = field(default_factory=dict)
    played: str | None = None
    legal: Sequence[str] = ()
    reasoning: str = ""

    def likeliest(self) -> list[tuple[str, float]]:
        """Return the likeliest few actions, in the game's own order."""
        top = sorted(self.chances, key=self.chances.__getitem__, reverse=True)[:MOST_BARS]
        return [(action, chance) for action, chance in self.chances.items() if action in top]


def write_film(stills: Sequence[Still], path: Path) -> None:
    stills = _thinned(stills)
    texts = [[part for line in still.lines for part in wrap(printable(line), COLUMNS) or [""]] for still in stills]
    above = max(len(still.likeliest()) * BAR_LINE + len(_reasoning(still)) * REASONING_LINE for still in stills)
    text_top = MARGIN + HEADER + above + LINE // 2
    height = max(MARGIN + BOARD, text_top + LINE * max(map(len, texts))) + MARGIN
    images = [_draw(still, lines, text_top, height) for still, lines in zip(stills, texts, strict=True)]
    # One palette for all frames, so that only what changes is stored.
    sampled = [*images[:: max(1, len(images) // 24)], images[-1]]
    sheet = Image.new("RGB", (images[0].width, height * len(sampled)))
    for number, image in enumerate(sampled):
        sheet.paste(image, (0, number * height))
    palette = sheet.quantize(64, Image.Quantize.FASTOCTREE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = _durations(len(images), READING if any(still.reasoning for still in stills) else SLOWEST)
    with replacing(path) as draft:
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _thinned(stills: Sequence[Still]) -> Sequence[Still]:
    if len(stills) <= MOST_FRAMES:
        return stills
    middle, count = stills[WHOLE_ENDS:-WHOLE_ENDS], MOST_FRAMES - 2 * WHOLE_ENDS
    return [*stills[:WHOLE_ENDS], *(middle[n * len(middle) // count] for n in range(count)), *stills[-WHOLE_ENDS:]]


def _reasoning(still: Still) -> list[str]:
    """Return a frame's reasoning, with each sentence on a line of its own."""
    sentences = re.split(r"(?<=\.) ", printable(still.reasoning))
    return [line for sentence in sentences for line in wrap(sentence, REASONING_COLUMNS)]


def _durations(frames: int, slowest: int) -> list[int]:
    pace = min(slowest, max(FASTEST, FILM // frames))
    from_an_end = (min(frame, frames - 2 - frame) for frame in range(frames - 1))
    return [*(max(pace, slowest - slowest * distance // 13) for distance in from_an_end), LAST_MILLISECONDS]


def _draw(still: Still, lines: Sequence[str], text_top: int, height: int) -> Image.Image:
    image, left = Image.new("RGB", (BOARD + PANEL + 3 * MARGIN, height), BACKGROUND), BOARD + 2 * MARGIN
    draw = ImageDraw.Draw(image)
    board = _text_picture(still.picture) if isinstance(still.picture, str) else still.picture
    board = ImageOps.contain(board, (BOARD, BOARD), Image.Resampling.BOX)
    draw.rectangle((MARGIN - 3, MARGIN - 3, MARGIN + board.width + 2, MARGIN + board.height + 2), TRACK)
    image.paste(board, (MARGIN, MARGIN))
    draw.text((left, MARGIN - 2), printable(still.title), QUIET, _font(12))
    draw.text((left, MARGIN + LINE), f"{still.score:,g}", INK, _font(34, bold=True))
    for number, (action, chance) in enumerate(still.likeliest()):
        top, start, end = MARGIN + HEADER + number * BAR_LINE, left + 52, left + PANEL - 44
        colour = CHOSEN if action == still.played else QUIET
        draw.text((left, top), printable(action)[:6], colour, _font(12))
        draw.rectangle((start, top + 1, end, top + 13), TRACK)
        bar = (start, top + 1, start + round(chance * (end - start)), top + 13)
        draw.rectangle(bar, colour if action in still.legal else None, colour)  # Hollow for an illegal action.
        draw.text((left + PANEL, top), f"{chance:.0%}", colour, _font(12), anchor="ra")
    for number, line in enumerate(_reasoning(still)):
        draw.text((left, MARGIN + HEADER + number * REASONING_LINE), line, CHOSEN, _font(16))
    for number, line in enumerate(lines):
        draw.text((left, text_top + LINE * number), line, QUIET if number else INK, _font(12))
    return image


def _text_picture(text: str) -> Image.Image:
    font, lines = _font(56), printable(text).splitlines() or [""]
    image = Image.new("RGB", (1 + round(max(map(font.getlength, lines))), 72 * len(lines)), BACKGROUND)
    ImageDraw.Draw(image).multiline_text((0, 0), "\n".join(lines), INK, font, spacing=18)
    return image


@cache
def _font(size: int, *, bold: bool = False) -> ImageFont.FreeTypeFont:
    from matplotlib import get_data_path  # It bundles a monospaced font, which Pillow does not.

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", f"DejaVuSansMono{'-Bold' * bold}.ttf"), size)
