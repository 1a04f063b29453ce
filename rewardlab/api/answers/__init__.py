"""Read and rewrite answers. Tasks, relations and the audit share these functions, as `rewardlab.answers`."""

from rewardlab.api.answers.kinds import (
    FRACTION,
    SPAN,
    as_json,
    boxes_in,
    is_box,
    leaves_of,
    spelt_like,
    structure_of,
    value_of,
    with_boxes,
    with_leaves,
    wrong_leaf,
)
from rewardlab.api.answers.markup import BOXED, TAG, blocks_in
from rewardlab.api.answers.problems import equation_for, middle_of, numbers_and_target, options_of
from rewardlab.api.answers.stored import Lists, decimal_comma_among, right_answers, with_decimal_points

__all__ = [
    "BOXED",
    "FRACTION",
    "SPAN",
    "TAG",
    "Lists",
    "as_json",
    "blocks_in",
    "boxes_in",
    "decimal_comma_among",
    "equation_for",
    "is_box",
    "leaves_of",
    "middle_of",
    "numbers_and_target",
    "options_of",
    "right_answers",
    "spelt_like",
    "structure_of",
    "value_of",
    "with_boxes",
    "with_decimal_points",
    "with_leaves",
    "wrong_leaf",
]
