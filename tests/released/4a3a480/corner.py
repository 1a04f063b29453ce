import rewardlab


def corner(turn, *, bonus: float = 1.0):
    return None if turn.after is None else bonus * (turn.after.tiles[0] == turn.after.highest)


@rewardlab.hookimpl
def rewardlab_rewards():
    return {"corner": corner}
