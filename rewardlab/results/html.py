"""Sections as HTML. All text is escaped."""

from typing import Any


def render(template: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Most commands never need it.

    loader = PackageLoader("rewardlab.results", "templates")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template(template).render(values)
