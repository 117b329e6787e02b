"""An entry of a map's `sources`: a place where production traffic arrives."""

import re
from typing import Self

from pydantic import Field, model_validator

from coverage_core.language import tr
from coverage_core.skillmap.fields import Section

SERVICE_NAMES = ("langfuse", "mlflow", "phoenix")
_ONLY_FOR = {
    "project": ("mlflow", "phoenix"),
    "environment": ("langfuse",),
    "sample": SERVICE_NAMES,
}


class TrafficSource(Section):
    """Where `skillcov pull` finds production traffic."""

    short_form = "from"

    place: str = Field(
        alias="from",
        min_length=1,
        description="langfuse, phoenix, mlflow, or a folder, glob or bucket URL.",
    )
    columns: dict[str, str] = Field({}, description="A table's own names: tool: action_name.")
    # A service's address is no key here, so that an edit to the map cannot send the keys elsewhere.
    project: str | None = Field(None, description="Phoenix's project, or MLflow's experiment.")
    environment: str | None = Field(None, description="Langfuse's environment.")
    sample: str | None = Field(None, description="The share of a service's traces to keep: 1%.")

    @model_validator(mode="after")
    def _keys_fit_the_place(self) -> Self:
        for key, places in _ONLY_FOR.items():
            if getattr(self, key) is not None and self.place not in places:
                raise ValueError(
                    tr("`{key}` is only for {places}.", key=key, places=", ".join(places))
                )
        if self.sample is not None:
            share_of(self.sample)
        return self

    @property
    def is_service(self) -> bool:
        return self.place in SERVICE_NAMES

    @property
    def name(self) -> str:
        """Return what tells it from the other sources, in messages and in the database."""
        return " ".join(filter(None, (self.place, self.project, self.environment)))


def share_of(sample: str) -> float:
    """Read `1%` as 0.01. A bare `1` could mean one in a hundred or all, and raises ValueError."""
    found = re.fullmatch(r"\s*(\d*\.?\d+)\s*[%％]\s*", sample)
    if not found or not 0 < float(found[1]) <= 100:
        raise ValueError(
            tr(
                "Write the sample as a share above 0% and up to 100%, such as 1%, not “{text}”.",
                text=sample,
            )
        )
    return float(found[1]) / 100
