"""Sweeps on clusters that these tests start and stop, on loopback."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import psutil
import pytest

from helpers import EXAMPLES, plugin_file
from rewardlab.sweep import ray_engine, sweep
from rewardlab.sweep.plan import load_sweep

SWEEP = f"""recipe: {EXAMPLES / "tictactoe.yaml"}
seeds: 2
overrides: {{rehearse: {{steps: 5, games: 20}}, rewards.mine: {{}}}}
grid: {{rewards.mine.weight: [1, -5]}}
"""
GIB = 2**30
TWO_NODES = """
import time
from ray.cluster_utils import Cluster

cluster = Cluster()
for _ in range(2):
    node = cluster.add_node(num_cpus=1, include_dashboard=False)
print(cluster.address, node.all_processes["raylet"][0].process.pid, flush=True)
time.sleep(900)
"""


def test_a_cell_asks_for_no_more_than_a_node_has():
    plan = load_sweep("learning_rate", [])[1]
    nodes = [{"CPU": 4, "memory": 64 * GIB}, {"CPU": 32, "GPU": 4, "memory": 4 * GIB}]
    assert ray_engine.requests(plan, nodes, 2, gpu=True) == {"num_cpus": 8, "num_gpus": 1, "memory": 4 * GIB}
    assert ray_engine.requests(plan, nodes, 2, gpu=False) == {"num_cpus": 4, "num_gpus": 0, "memory": 6 * GIB}
    assert ray_engine.requests(plan, nodes, 99, gpu=False)["num_cpus"] == 1


def test_a_missing_extra_is_named(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)
    result = cli("sweep", "bonus", "engine=ray")
    assert (result.code, "pip install 'rewardlab[ray]'" in result.err) == (2, True)
    assert not (tmp_path / "runs").exists()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A sweep whose plugin imports a file beside it: its arguments, and the default engine's result."""
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "s.yaml").write_text(SWEEP)
    (folder / "beside.py").write_text("CENTRE = '5'")
    plugin = plugin_file(folder, "return float(turn.action == CENTRE)")
    (folder / "mine.py").write_text("from beside import CENTRE\n" + (folder / "mine.py").read_text())
    return [str(folder / "s.yaml"), *plugin], sweep(folder / "s.yaml", plugin, out=folder / "out")


def start_sweep(arguments, out, environment):
    command = [sys.executable, "-m", "rewardlab", "sweep", *arguments, "engine=ray", "--out", out, "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)


def assert_same(process, expected):
    found = json.loads(process.communicate(timeout=600)[0])
    assert (found["failed"], found["cells"], found["ranking"]) == ([], expected.cells, expected.ranking)
    assert len({cell["score"] for cell in expected.cells}) > 2


def kill_with_children(process):
    with suppress(psutil.NoSuchProcess):
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()


def cells_under(process):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * ("rewardlab.sweep.cell" in child.cmdline())
    return found


@pytest.mark.slow
def test_two_nodes_give_the_default_engines_results_though_one_is_killed(local, tmp_path):
    # Without this file in its home, a head asks the clouds' metadata servers where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {"HOME": str(tmp_path), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    environment |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with ExitStack() as held:
        cluster = subprocess.Popen(
            [sys.executable, "-c", TWO_NODES], env=environment, stdout=subprocess.PIPE, text=True
        )
        held.callback(kill_with_children, cluster)
        address, raylet = cluster.stdout.readline().split()
        second = psutil.Process(int(raylet))
        process = start_sweep(local[0], tmp_path / "out", environment | {"RAY_ADDRESS": address})
        held.callback(kill_with_children, process)
        while not cells_under(second):
            assert process.poll() is None, "the second node never got a cell"
            time.sleep(0.1)
        kill_with_children(second)
        assert address.startswith("127.0.0.1:")
        assert_same(process, local[1])
    assert len(list(tmp_path.glob("out/cells/*/inputs/**/beside.py"))) == 4


@pytest.mark.slow
def test_without_an_address_a_cluster_starts_and_ends(local, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    process = start_sweep(local[0], tmp_path / "out", environment)
    try:
        while not (cells := cells_under(process)):
            assert process.poll() is None
            time.sleep(0.1)
        started = psutil.Process(process.pid).children()
        assert all(each.environ()["RAY_USAGE_STATS_ENABLED"] == "0" for each in started)
        assert cells[0].environ()["HOME"] == os.environ["HOME"]
        cells[0].kill()
        assert_same(process, local[1])
        assert psutil.wait_procs(started, timeout=30)[1] == []
    finally:
        kill_with_children(process)
