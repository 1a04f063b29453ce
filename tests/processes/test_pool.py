import signal
import time
from functools import partial

import pytest

from rewardlab.base.errors import UserError
from rewardlab.processes.pool import each, workers_starting


class SlowToStart:
    """Holds up the first worker that gets it, until that worker is killed."""

    def __init__(self, mark):
        self.mark = mark

    def __bool__(self):
        try:
            self.mark.touch(exist_ok=False)
        except FileExistsError:
            return True
        time.sleep(120)
        return True


def throw(error):
    raise error


@pytest.mark.parametrize("error", [UserError, KeyboardInterrupt])
def test_what_stops_the_work_is_raised_though_a_worker_is_still_starting(error, tmp_path, monkeypatch):
    monkeypatch.setenv("REWARDLAB_WORKERS", "2")
    with pytest.raises(error, match="the cause"), workers_starting(SlowToStart(tmp_path / "held")):
        list(each(throw, [error("the cause")] * 2))
    assert list(each(partial(pow, 2), [1, 2, 3])) == [2, 4, 8]


def test_workers_never_get_ctrl_c():
    def blocked(_):
        return signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])

    assert (list(each(blocked, [1, 2], jobs=2)), blocked(0)) == ([True, True], False)
