"""Cells on a Ray cluster. The nodes share no disk: a cell's files go with it, and its folder comes back."""

import os
import site
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from rewardlab.base.errors import RewardlabError, describe, missing_extra
from rewardlab.base.files import make_folder, replacing
from rewardlab.base.terminal import note
from rewardlab.processes.pool import workers
from rewardlab.recipe.stored import secrets_of, store_recipe
from rewardlab.sweep.folder import SweepFolder
from rewardlab.sweep.plan import Cell, Sweep
from rewardlab.sweep.process import Failure, arguments_of, run_cell

RETRIES = 3
Files = dict[str, bytes]


class CellKilledError(Exception):
    """The error for a cell whose process was killed, as when its node goes down. Ray then tries the cell again."""


def check_installed() -> None:
    if not find_spec("ray"):
        raise missing_extra("ray", "engine: ray")


def run_on_ray(plan: Sweep, cells: Sequence[Cell], folder: SweepFolder) -> Iterator[tuple[Cell, Failure | None]]:
    with _cluster() as (ray, environment):
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        gpu = any(node.get("GPU") for node in nodes)
        if not gpu and any(cell.trains for cell in cells):
            note("The cluster has no GPU, so the cells train on its CPUs.")
        task = ray.remote(max_retries=RETRIES, retry_exceptions=[CellKilledError])(_work)
        running = {}
        for cell in cells:
            wanted = requests(plan, nodes, len(cells), gpu=gpu and cell.trains)
            inputs = (
                _inputs(cell),
                arguments_of(plan, cell),
                environment | secrets_of(cell.recipe),
                wanted["num_cpus"],
            )
            running[task.options(**wanted).remote(*inputs)] = cell
        try:
            while running:
                [done], _ = ray.wait(list(running))
                cell = running.pop(done)
                try:
                    failure, files = ray.get(done)
                except ray.exceptions.RayError as error:
                    failure, files = Failure(describe(getattr(error, "cause", error))), {}
                _write(folder.begin(cell), files)
                yield cell, failure
        finally:
            for unwanted in running:
                ray.cancel(unwanted, force=True)


def requests(plan: Sweep, nodes: Sequence[dict[str, float]], cells: int, *, gpu: bool) -> dict[str, int]:
    """Return the resources to ask of Ray for one cell.

    They never exceed what a node has, or Ray would wait for ever.
    """
    able = [node for node in nodes if node.get("GPU") or not gpu]
    most = min((node["CPU"] // (node["GPU"] if gpu else 1) for node in able), default=1)
    cores = min(most, sum(node["CPU"] for node in able) // cells)
    memory = min(plan.memory_bytes, max((node.get("memory", 0) for node in able), default=plan.memory_bytes))
    return {"num_cpus": max(1, int(cores)), "num_gpus": int(gpu), "memory": int(memory)}


@contextmanager
def _cluster() -> Iterator[tuple[Any, dict[str, str]]]:
    """Connect to Ray, or start it locally. Yield it with the environment variables that each cell needs."""
    address, home = os.getenv("RAY_ADDRESS") or "local", {"HOME": str(Path.home())}
    with ExitStack() as held:
        settings = {"RAY_USAGE_STATS_ENABLED": "0"}
        if address == "local":
            # Even with its statistics off, a new cluster asks three clouds' metadata servers where it is, unless its
            # home holds this file. The last variable keeps its ports on loopback, on any system.
            own = Path(held.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            (own / "ray_bootstrap_config.yaml").write_text("{}")
            settings |= {"HOME": str(own), "PYTHONUSERBASE": site.getuserbase()}
            settings |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        with patch.dict(os.environ, settings):
            import ray

            if joining := not ray.is_initialized():  # A caller's own connection is theirs to end.
                new = {"num_cpus": workers(), "include_dashboard": False} if address == "local" else {}
                try:
                    ray.init(address, logging_level="ERROR", log_to_driver=False, **new)
                except (ConnectionError, ValueError, RuntimeError) as error:
                    raise RewardlabError(f"cannot use the Ray cluster at {address}: {describe(error)}") from None
                held.callback(ray.shutdown)
        yield ray, home if joining and address == "local" else {}


def _inputs(cell: Cell) -> Files:
    with TemporaryDirectory() as scratch:
        store_recipe(cell.recipe, Path(scratch))
        return _read(Path(scratch))


def _work(inputs: Files, arguments: list[str], environment: dict[str, str], cores: int) -> tuple[Failure | None, Files]:
    """Run one cell on a Ray worker, and return its files. The cell's process inherits the GPU that Ray assigned."""
    with TemporaryDirectory() as scratch:
        _write(Path(scratch), inputs)
        failure = run_cell(Path(scratch), arguments, os.environ | environment, cores)
        if failure and failure.killed:
            raise CellKilledError(failure.said)
        return failure, _read(Path(scratch))


def _read(folder: Path) -> Files:
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {file.as_posix(): (folder / file).read_bytes() for file in files if "checkpoints" not in file.parts[:2]}


def _write(folder: Path, files: Files) -> None:
    """Write a cell's files into its folder. The result is written last, as it marks the cell as finished."""
    for name in sorted(files, key=lambda name: name == "result.json"):
        make_folder((folder / name).parent)
        with replacing(folder / name) as draft:
            draft.write_bytes(files[name])
