"""The methods of `Project` that find the skills which the map lacks."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from coverage_core.api.base import Progress
from coverage_core.api.ingesting import Ingesting

if TYPE_CHECKING:
    from coverage_core.discovery.candidates import Discovery
    from coverage_core.discovery.models import Mode


class Discovering(Ingesting):
    """Sorts users' requests into known skills and candidates for new ones."""

    def discover(
        self,
        files: Sequence[str] = (),
        *,
        model: "Mode | None" = None,
        columns: Mapping[str, str] | None = None,
        skip_bad: bool = False,
        progress: Progress | None = None,
    ) -> "Discovery":
        """Find candidate skills in files or, without any, in the stored production traces."""
        from coverage_core.discovery.finding import SkillSearch
        from coverage_core.discovery.requests import stored_traffic, traffic_in_files

        project = cast(Any, self)
        if files:
            traffic = traffic_in_files(project, files, columns, skip_bad, progress)
        else:
            traffic = stored_traffic(project)
        return SkillSearch(project, traffic, model, progress).discovery
