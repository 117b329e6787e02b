"""An entry of a map's `sources`: a place where production traffic arrives."""

from pydantic import Field

from coverage_core.skillmap.fields import Section


class TrafficSource(Section):
    """Where `skillcov pull` finds production traffic."""

    short_form = "from"

    place: str = Field(alias="from", min_length=1, description="A folder, glob or bucket URL.")
    columns: dict[str, str] = Field({}, description="A table's own names: tool: action_name.")

    @property
    def name(self) -> str:
        """Return what tells it from the other sources, in messages and in the database."""
        return self.place
