"""Sections as HTML. All text is escaped."""

import re
from typing import Any

from rewardlab.results import finding_text


def render(template: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Most commands never need it.
    from markupsafe import Markup, escape

    loader = PackageLoader("rewardlab.results", "templates")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    # Our sentences mark names with backticks, for the terminal. Replies and prompts never pass through this.
    environment.filters["prose"] = lambda text: Markup(re.sub("`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))
    environment.globals["findings"] = finding_text
    return environment.get_template(template).render(values)
