"""The versions that training was tested with. `trainer.py` overrides private methods, which others may change."""

from importlib.metadata import version

from packaging.specifiers import SpecifierSet

from rewardlab.base.errors import UserError

TESTED = {"transformers": ">=5.25.1,<5.28", "trl": ">=1.20,<1.21", "peft": ">=0.22,<0.23"}


def check_versions() -> None:
    outside = {
        name: tested for name, tested in TESTED.items() if not SpecifierSet(tested).contains(version(name), True)
    }
    if outside:
        found = " and ".join(f"{name} {version(name)}" for name in outside)
        wanted = " ".join(f"'{name}{tested}'" for name, tested in outside.items())
        raise UserError(
            f"training was not tested with {found}. Audits, scoring and the adapters work as they are. "
            f"To train, in this environment or another: pip install {wanted}"
        )
