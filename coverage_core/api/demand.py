"""The methods of `Project` that measure what production asks for."""

from contextlib import suppress
from datetime import UTC, datetime
from importlib.util import find_spec

from coverage_core.api.base import Progress
from coverage_core.api.discovery import Discovering
from coverage_core.coverage.evaluation import evaluate
from coverage_core.coverage.report import Report, RunHeading
from coverage_core.coverage.targets import Targets
from coverage_core.discovery.candidates import RULES_VERSION, Sorting
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.review.demand import Demand, measure_demand, wordings_in
from coverage_core.review.demand.traffic import TrafficReader, WeekOfTraffic, rules_text
from coverage_core.store.cache import read_slot, write_slot
from coverage_core.store.facts import Facts
from coverage_core.store.traffic import production_weeks


class MeasuringDemand(Discovering):
    """Reads production traffic. It gives requests to skills just as discovery does."""

    def demand_for(self, report: Report | None, progress: Progress | None = None) -> Demand | None:
        """Set production traffic against a report, or against no tests at all.

        Return None if no traffic is stored. This never downloads a model.
        """
        weeks, sorting = self._sorted_weeks(False, progress)
        if not weeks:
            return None
        if report is None:
            heading = RunHeading(None, datetime.now(UTC), {}, [])
            report = evaluate(Facts([], {}, []), Targets(self.skill_map), heading)
        return measure_demand(weeks, sorting, report)

    def prepare_demand(self, progress: Progress | None = None) -> str | None:
        """Do demand's slow work now, with a download if need be. Return why that failed, if so."""
        try:
            self._sorted_weeks(True, progress)
        except SkillcovError as error:
            self._sorted_weeks(False, progress)  # any other error is raised again here
            return str(error)
        return None

    def refresh_traffic(self, progress: Progress | None = None) -> None:
        """Bring Demand and Candidates up to date after new traffic, if they were ever used."""
        if not (folder := self.store.cache_folder):
            return
        with suppress(SkillcovError):  # the traffic is stored, and the next view reports any fault
            if any(folder.glob("demand-*")):
                self._sorted_weeks(False, progress)
            if any(folder.glob("sorting-default*")) and find_spec("sklearn"):
                self._stored_sorting(None, False, progress)

    def _sorted_weeks(
        self, download: bool, progress: Progress | None
    ) -> tuple[list[WeekOfTraffic], Sorting | None]:
        weeks = self.remembered("weeks of traffic", lambda: self._read_weeks(progress))
        if (wordings := wordings_in(weeks)) and find_spec("sklearn"):  # skillcov-core lacks it
            return weeks, self._stored_sorting(None, download, progress, wordings)
        return weeks, None

    def _read_weeks(self, progress: Progress | None) -> list[WeekOfTraffic]:
        """A week is read once, until it or the map's rules change."""
        with self.store.reading() as db:
            stored = production_weeks(db, self.zone)
        if not stored:
            return []
        reader, rules, weeks = TrafficReader(self.skill_map), rules_text(self.skill_map), []
        for index, week in enumerate(stored):
            name, key = f"demand-{week.monday}", f"{RULES_VERSION} {week.revision} {rules}"
            if not (found := read_slot(self.store, name, key, WeekOfTraffic)):
                if progress:
                    progress(tr("Reading production weeks"), index, len(stored))
                with self.store.reading() as db:
                    found = reader.read(db, week, stored[index + 1 :])
                write_slot(self.store, name, key, found)
            weeks.append(found)
        return weeks
