"""The folders that stay writable under the guard."""

import atexit
import os
import shutil
import sys
from pathlib import Path
from tempfile import mkdtemp

from platformdirs import user_cache_path

WRITABLE_VARIABLE = "REWARDLAB_WRITABLE"
SCRATCH_VARIABLE = "REWARDLAB_SCRATCH"  # Set in a guarded process, so that its children are guarded too.
_scratch: list[Path] = []


def scratch() -> Path:
    """Return this command's scratch folder, which is removed when the command ends."""
    if inherited := os.getenv(SCRATCH_VARIABLE):
        return Path(inherited)
    if not _scratch:
        _scratch.append(Path(mkdtemp(prefix="rewardlab-")).resolve())
        atexit.register(_remove, _scratch[0], os.getpid())
    return _scratch[0]


def download_caches() -> list[Path]:
    """List the caches by name, since people also keep checkpoints and data under ~/.cache."""
    cache = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache")
    hub = Path(os.getenv("HF_HOME") or cache / "huggingface")
    named = map(os.getenv, ("HF_HUB_CACHE", "HF_DATASETS_CACHE", "TORCH_HOME", "KAGGLEHUB_CACHE", "NUMBA_CACHE_DIR"))
    caches = [
        *(hub / name for name in ("hub", "datasets", "xet", "modules", "assets")),
        *(cache / name for name in ("torch", "kagglehub", "modelscope")),
        *(Path(folder) for folder in named if folder),
        user_cache_path("rewardlab"),
    ]
    return [folder for folder in map(_real, caches) if not Path.cwd().is_relative_to(folder)]


def allowed_by_user() -> list[Path]:
    return [_real(Path(folder)) for folder in os.getenv(WRITABLE_VARIABLE, "").split(os.pathsep) if folder]


def writable() -> list[Path]:
    own = [module for name, module in list(sys.modules.items()) if name.startswith("rewardlab_plugins.")]
    compiled = {Path(str(module.__file__)).with_name("__pycache__") for module in own}  # numba's cache is there.
    return [scratch(), *download_caches(), *compiled, Path("/dev"), Path("/proc"), *allowed_by_user()]


def _real(folder: Path) -> Path:
    return folder.expanduser().resolve()


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
