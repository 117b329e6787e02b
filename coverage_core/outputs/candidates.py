"""A discovery, as text and as a table."""

from collections.abc import Iterator

from coverage_core.discovery.candidates import MODEL_NAMES, Candidate, Discovery, Mode
from coverage_core.language import tr
from coverage_core.outputs.escaping import csv_bytes, one_line
from coverage_core.outputs.phrases import estimate_text

_WIDTH = 110


def model_line(mode: Mode) -> str:
    """Say which model compared the requests."""
    if mode == "offline":
        return tr("Model: none (offline mode, which compares wording only)")
    return tr("Model: {name}", name=MODEL_NAMES[mode])


def summary_line(discovery: Discovery) -> str:
    """Say how many requests went where."""
    counts = tr(
        "{total:,} requests: {known:,} for known skills, {new:,} in candidates, {dismissed:,} "
        "dismissed, {noise:,} noise",
        total=discovery.requests,
        known=sum(discovery.skills.values()),
        new=sum(candidate.requests for candidate in discovery.candidates),
        dismissed=discovery.dismissed,
        noise=discovery.noise,
    )
    return f"{counts} · {estimate_text()}" if discovery.estimated else counts


def volume_line(candidate: Candidate) -> str:
    """Say how often a candidate is asked for, and how that has grown."""
    line = tr("{count:,} requests ({share:.1f}%)", count=candidate.requests, share=candidate.share)
    if growth := candidate.growth:
        return f"{line}, " + tr(
            "{latest:,} in the last week after {earlier:,}",
            latest=growth.latest,
            earlier=growth.earlier,
        )
    return line


def facts(candidate: Candidate) -> dict[str, str]:
    """Return what else is known of a candidate, by label."""
    found = {
        tr("Key phrases"): ", ".join(candidate.phrases),
        tr("Tools seen"): ", ".join(f"{tool} ({n:,})" for tool, n in candidate.tools.items()),
        tr("Nearest skill"): candidate.nearest_skill,
    }
    return {label: text for label, text in found.items() if text}


def discovery_text(discovery: Discovery, most: int) -> str:
    """Write out the largest candidates for a terminal."""
    lines = [model_line(discovery.model), summary_line(discovery), ""]
    for number, candidate in enumerate(discovery.candidates[:most], 1):
        lines += *map(one_line, _candidate_lines(number, candidate)), ""
    if (more := len(discovery.candidates) - most) > 0:
        lines.append(tr("Smaller candidates not shown: {count}. Raise --top.", count=more))
    if discovery.candidates:
        lines.append(tr("Decide with: skillcov candidate accept|merge|dismiss ID"))
    else:
        lines.append(tr("No candidates: no group of alike requests lies outside the map."))
    return "\n".join(lines)


def candidates_csv(discovery: Discovery) -> bytes:
    """Write all candidates as a CSV file."""
    header = "id name requests share week_before last_week phrases queries tools nearest_skill"
    rows = [
        [
            *(c.id, c.name, c.requests, c.share),
            *((c.growth.earlier, c.growth.latest) if c.growth else (None, None)),
            *map("; ".join, (c.phrases, c.queries[:5], c.tools)),
            c.nearest_skill,
            *[True] * discovery.estimated,
        ]
        for c in discovery.candidates
    ]
    return csv_bytes(header.split() + ["estimated"] * discovery.estimated, rows)


def _candidate_lines(number: int, candidate: Candidate) -> Iterator[str]:
    yield f"{number}. {candidate.name}  [{candidate.id}]"
    yield f"   {volume_line(candidate)}"
    yield from (f"   {label}: {text}" for label, text in facts(candidate).items())
    for query in candidate.queries[:3]:
        yield f"   > {query[:_WIDTH]}{'…' * (len(query) > _WIDTH)}"
