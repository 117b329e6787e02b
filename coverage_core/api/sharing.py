"""The methods of `Project` that exchange data with the team: push, pull, and how fresh it is."""

import re
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from coverage_core.api.base import Progress
from coverage_core.api.ingesting import Ingesting
from coverage_core.errors import SkillcovError
from coverage_core.ingest.masking import Masker
from coverage_core.language import tr
from coverage_core.review.history import newest_run
from coverage_core.skillmap.sources import TrafficSource, share_of
from coverage_core.store.database import require_writable
from coverage_core.store.pulled_runs import key_of, pulled_keys
from coverage_core.store.run_files import would_hide_more
from coverage_core.store.runs import Run

if TYPE_CHECKING:
    from coverage_core.sharing.history import Pushed
    from coverage_core.sharing.pulling import Freshness, Pulled, Puller

_SECONDS_IN = {"h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}


class Sharing(Ingesting):
    """Pushes runs to a shared history, and pulls runs and production traffic."""

    def push(self, location: str | Path | None = None, run: str | Run | None = None) -> "Pushed":
        """Add a run to a history. By default, that is the newest own run, and the map's history."""
        folder = Path() if location else self._history.map_path.parent
        location = location or (self.optional_map.history if self.optional_map else None)
        if not location:
            raise _nothing_named()
        if run is None:
            runs, pulled = self.runs(), set(pulled_keys(self.store).values())
            run = newest_run([each for each in runs if key_of(each) not in pulled] or runs)
        run = self.run(run)
        skill_map = self.map_of(run)
        # What is pushed can never be changed, so a pattern that was added since must hold too.
        now, then = self.masker, skill_map.masker if run.map_digest else Masker()
        map_changed = self.optional_map is None or self.optional_map.digest != run.map_digest
        if now.extra and map_changed and would_hide_more(self.store, run, now, then):
            raise SkillcovError(
                tr(
                    "Run {run} was stored before the map's “mask:” hid some of its text, so it is "
                    "not pushed. Ingest or run it again.",
                    run=run.name,
                )
            )
        return self._open_history(location, folder, create=True).push(self.store, run, skill_map)

    def pull(
        self,
        place: str | Path | None = None,
        *,
        since: str | datetime | None = None,
        sample: str | None = None,
        progress: Progress | None = None,
    ) -> "list[Pulled]":
        """Fetch what is new in a history or a source, or else in all that the map names.

        A place that fails does not stop the others: its result has a `problem`. `since` (a time,
        or `7d`) and `sample` (`1%`) are for the tracing services.
        """
        require_writable(self.store)
        puller, skill_map = self._puller(progress), self.optional_map
        history, folder = skill_map.history if skill_map else None, self.map_path.parent
        sources = list(skill_map.sources) if skill_map else []
        if place:
            sources = puller.sources_named(str(place))
            if sources or not (history and Path(place) == Path(history)):
                history, folder = None if sources else str(place), Path()
        if not (history or sources):
            raise _nothing_named()
        if (since, sample) != (None, None) and not any(source.is_service for source in sources):
            raise SkillcovError(tr("--since and --sample are for langfuse, phoenix and mlflow."))
        start, sources = self._start_of(since), [_sampled(source, sample) for source in sources]
        pulls = []
        if history:
            pulls.append(puller.history(history, lambda: self._open_history(history, folder)))
            for run in pulls[0].runs:
                self._summarise_ahead(run)
        return pulls + [puller.traffic(source, start) for source in sources]

    def freshness(self) -> "list[Freshness]":
        """Say when the map's history and each of its sources was last pulled."""
        return self._puller().freshness()

    def _start_of(self, since: str | datetime | None) -> float | None:
        now = time.time()
        if ago := re.fullmatch(r"(\d{1,5}) ?([hdw])", str(since).strip().lower()):
            return max(0, now - int(ago[1]) * _SECONDS_IN[ago[2]])
        start = self.seconds(since)
        if start is not None and start > now:
            raise SkillcovError(tr("--since {time} lies in the future.", time=since))
        return start

    def _puller(self, progress: Progress | None = None) -> "Puller":
        from coverage_core.sharing.pulling import Puller

        return Puller(self.store, self.optional_map, self.map_path.parent, progress)


def _sampled(source: TrafficSource, sample: str | None) -> TrafficSource:
    if sample is None or not source.is_service:
        return source
    try:
        share_of(sample)
    except ValueError as error:
        raise SkillcovError(str(error)) from None
    return source.model_copy(update={"sample": sample})


def _nothing_named() -> SkillcovError:
    return SkillcovError(
        tr(
            "Name a history: a folder, a bucket URL or git:BRANCH. To name it once, add a line "
            "such as “history: s3://team/skillcov” to the map."
        )
    )
