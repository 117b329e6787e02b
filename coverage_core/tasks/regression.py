"""From a trace that went wrong to a task script to edit."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec

from coverage_core.coverage.targets import Targets
from coverage_core.ingest.masking import MASK
from coverage_core.ingest.masking.records import masked
from coverage_core.language import tr
from coverage_core.records import Call, Trace
from coverage_core.review.conversation import expectations_of
from coverage_core.skillmap.model import SkillMap
from coverage_core.tasks.graders import decoded
from coverage_core.tasks.mocks import recorded_mocks

# Text that is longer, or has more words, is the agent's own wording. It varies from run to run.
_LONGEST_ARGUMENT, _MOST_WORDS = 60, 3
# YAML refuses these, or breaks the line at them, unless they are escaped.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def task_from_trace(trace: Trace, skill_map: SkillMap, task_id: str | None = None) -> str:
    """Return masked YAML. It says what the agent did, so it is a draft that fails until edited."""
    trace = masked(trace, skill_map.masker)
    trace = msgspec.structs.replace(trace, calls=skill_map.with_failures(trace.calls))
    steps = list(_steps(trace, skill_map))
    lines = [
        *_comment(tr("From trace {id}. The steps are what the agent did.", id=trace.trace_id)),
        *_comment(tr("Change them to what it should do, then remove “draft: true”.")),
        *_comment(
            tr("Keep it beside your tests as NAME.task.yaml, and run: pytest --skillcov FILE")
        ),
        *_comment(tr("pytest needs a fixture “agent” in conftest.py that returns your agent.")),
        f"id: {_value(task_id or 'regression-' + _slug(trace.trace_id))}",
        "draft: true",
        f"skills: {_value(_tags(trace, skill_map))}",
        *_request(trace, skill_map),
        *_block("steps", steps),
        *_expected(trace),
        f"forbidden: {_value([] if steps else _tools_of(skill_map))}",
        *(_comment(tr("It replied: {reply}", reply=_value(trace.reply))) if trace.reply else ()),
        "reply: {contains: [], not_contains: []}",
    ]
    if any(call.result is not None for call in trace.calls):
        lines += _comment(tr("What the tools answered. Remove “mocks” to call the real ones."))
        lines += _comment(tr("A call without a mock fails, so add those of the right handling."))
        lines += _block("mocks", list(_mocks(trace, skill_map)))
    return "\n".join(lines) + "\n"


def _request(trace: Trace, skill_map: SkillMap) -> Iterator[str]:
    if any(map(MASK.search, trace.turns)):
        yield from _comment(tr("Replace the masks with made-up values if the agent needs them."))
    if len(trace.turns) > 1:
        yield from _block("turns", trace.turns)
    elif trace.turns:
        yield f"query: {_value(trace.turns[0])}"
    else:
        yield "query:  " + " ".join(_comment(tr("The log does not say. Write the request here.")))
    if trace.started:
        now = datetime.fromtimestamp(trace.started, skill_map.zone)
        yield f"now: {_value(now.isoformat(timespec='seconds'))}"


def _tags(trace: Trace, skill_map: SkillMap) -> list[str]:
    """Return the trace's tags with the scenarios that it tried or, without tags, all it tried."""
    targets = Targets(skill_map)
    rules = targets.matcher.match(trace.calls).tried
    tried = [targets.owner_of[rule].tag for rule in rules if rule in targets.owner_of]
    known = [tag for tag in trace.tags if tag in skill_map.tags]
    within = [tag for tag in tried if not known or tag.partition("/")[0] in known]
    return list(dict.fromkeys([*known, *within]))


def _tools_of(skill_map: SkillMap) -> list[str]:
    """List the map's tools. They are forbidden if the agent took no step, to check something."""
    names = (rule.name for skill in skill_map.active for rule in skill.all_rules())
    return [name for name in dict.fromkeys(names) if not skill_map.ignores(name)]


def _expected(trace: Trace) -> Iterator[str]:
    if expectations := expectations_of(trace):
        yield from _comment(tr("Its test expected these steps:"))
        for each in expectations:
            yield from _comment(f"  - {_value(_step(Call(each.tool, each.args)))}")


def _mocks(trace: Trace, skill_map: SkillMap) -> Iterator[dict[str, Any]]:
    """Give every call a mock, even one that was never answered. None asks for exact wording."""
    calls = [msgspec.structs.replace(call, status=call.status or "ok") for call in trace.calls]
    for mock in recorded_mocks(msgspec.structs.replace(trace, calls=calls)):
        asked = {} if skill_map.ignores(mock.name) else mock.args
        args = {key: value for key, value in asked.items() if not _is_wording(value)}
        looser = mock.model_copy(update={"args": args, "exact": args == mock.args})
        yield looser.model_dump(exclude_defaults=True)


def _is_wording(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_is_wording, value.values() if isinstance(value, dict) else value))
    return len(str(value)) > _LONGEST_ARGUMENT or len(str(value).split()) > _MOST_WORDS


def _steps(trace: Trace, skill_map: SkillMap) -> Iterator[dict[str, Any]]:
    seen = set()
    for call in trace.calls:
        step = _step(call)
        if not skill_map.ignores(call.tool) and _value(step) not in seen:
            seen.add(_value(step))
            yield step


def _step(call: Call) -> dict[str, Any]:
    given = decoded(call.args)
    args = {
        key: value
        for key, value in (given.items() if isinstance(given, dict) else ())
        if not isinstance(value, dict | list) and not _is_wording(value)
    }
    step = {"name": call.tool, "args": args, "status": call.status == "error" and "error"}
    return {key: value for key, value in step.items() if value}


def _block(key: str, items: list[Any]) -> list[str]:
    return [f"{key}:", *(f"  - {_value(item)}" for item in items)] if items else [f"{key}: []"]


def _value(value: Any) -> str:
    """JSON is YAML, and keeps any text from being taken for structure."""
    text = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _comment(text: str) -> list[str]:
    return ["# " + "".join(letter if letter.isprintable() else " " for letter in text)]


def _slug(trace_id: str) -> str:
    return "-".join(re.findall(r"\w+", trace_id))[:40]
