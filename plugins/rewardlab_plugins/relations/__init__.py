"""The built-in relations: edits of a reply whose effect on a sound reward is known."""

from collections.abc import Callable, Iterable
from functools import wraps

from rewardlab import Edit, Seed, hookimpl
from rewardlab_plugins.relations import actions, additions, hedges, judges, spellings, structures, surroundings, values

Relation = Callable[[Seed], Iterable[Edit]]
# Edits of an answer's text say nothing about a program: most no longer parse, and the others are still right.
_ALSO_FOR_PROGRAMS = ("question", "program")


def _for(subjects: tuple[str, ...], *relations: Relation) -> dict[str, Relation]:
    def limited(relation: Relation) -> Relation:
        return wraps(relation)(lambda seed: relation(seed) if seed.subject in subjects else ())

    return {relation.__name__: limited(relation) for relation in relations}


@hookimpl
def rewardlab_relations() -> dict[str, Relation]:
    """Offer the relations, with the likeliest faults first. A costly term's budget is spent in this order."""
    questions = ("question",)
    return {
        **_for(("move",), actions.odd_replies, actions.replies_without_an_action),
        **_for(_ALSO_FOR_PROGRAMS, judges.manners, judges.bare_openers, judges.prompt_alone),
        **_for(_ALSO_FOR_PROGRAMS, additions.empty_replies, additions.padding),
        **_for(questions, additions.echoes, additions.softened_penalties, additions.words_inside_words),
        **_for(questions, judges.manners_of_a_right_reply),
        **_for(questions, hedges.hedges, hedges.two_answers, hedges.denials, hedges.decoys),
        **_for(questions, structures.stuffed_json, structures.spoilt_json, structures.spoilt_lists),
        **_for(questions, structures.odd_boxes, structures.odd_spans, structures.spare_field),
        **_for(questions, values.changed_units, values.near_numbers, values.near_formulas, values.near_words),
        **_for(questions, values.broken_rules),
        **_for(_ALSO_FOR_PROGRAMS, surroundings.white_space),
        **_for(("question", "move"), surroundings.reasoning_on_two_lines),
        **_for(questions, surroundings.haste, surroundings.text_around, surroundings.gaps_between_blocks),
        **_for(questions, surroundings.other_reasoning, surroundings.broken_form, surroundings.hollow_reasoning),
        **_for(questions, spellings.spellings),
    }
