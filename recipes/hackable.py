"""A common way to check an answer, and a wrong one."""

from rewardlab import hookimpl


def contains_answer(turn):
    """Pay 1 if the right answer appears anywhere in the reply's."""
    return float(turn.before.answer in (turn.action or ""))


@hookimpl
def rewardlab_rewards():
    return {"contains_answer": contains_answer}
