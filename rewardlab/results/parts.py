"""What a result is shown as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rewardlab.results.charts import Chart

Data = Mapping[str, Any]


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


@dataclass(frozen=True)
class Section:
    """`conclusions` go to the top of the page."""

    title: str
    conclusions: Sequence[str] = ()
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    samples: Sequence[Data] = ()
    findings: Sequence[Data] = ()
