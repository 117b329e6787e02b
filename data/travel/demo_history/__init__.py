"""Makes the synthetic history and traffic of `skillcov demo`, by running the example agent."""

from datetime import datetime, time, timedelta
from pathlib import Path
from random import Random

from coverage_core.api import Destination, Project
from coverage_core.ingest.formats import portable
from coverage_core.ingest.source import Reading, Source
from demo_history import story, traffic


def store_history(project: Project) -> None:
    """The story ends in the last whole week."""
    rng, zone = Random(7), project.skill_map.zone
    today = datetime.now(zone).date()
    first_monday = today - timedelta(days=today.weekday(), weeks=story.WEEKS)
    start = datetime.combine(first_monday, time(), zone)
    for skill_map, records in story.runs(project.skill_map, start, rng):
        Project(skill_map, project.store).ingest_readings(
            [_reading(f"synthetic {records[0].name}", records)], Destination()
        )
    requests = traffic.traces(start + timedelta(weeks=story.WEEKS - traffic.WEEKS), rng)
    project.ingest_readings([_reading("synthetic traffic", requests)], Destination(production=True))


def _reading(name: str, records) -> Reading:
    return Reading(Source(name, Path()), portable.NAME, name, records)
