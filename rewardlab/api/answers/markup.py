"""Find the tags and boxes that mark the parts of a reply."""

import re

Block = tuple[str, str]
BOXED = "\\boxed{{answer}}"
TAG = re.compile(r"</?\|?[A-Za-z_][\w -]{0,30}\|?>|\[/?[A-Z_]{3,20}\]")


def blocks_in(text: str) -> list[Block]:
    """Return the pairs of tags, in the order in which they first close."""
    tags = list(dict.fromkeys(TAG.findall(text)))
    blocks = []
    for tag in tags:
        opening = re.sub(r"^(<|\[)/", r"\1", tag)
        if opening == tag and re.search("end", tag, re.IGNORECASE):
            opening = next((each for word in ("start", "begin") if (each := tag.replace("end", word)) in tags), tag)
        if opening != tag:
            blocks.append((opening, tag))
    closed = {opening for opening, _ in blocks}
    lone = [tag for tag in tags if tag not in closed and re.fullmatch("<(think|answer)>", tag)]
    return [*blocks, *((tag, f"</{tag[1:]}") for tag in lone)]
