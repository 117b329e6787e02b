"""Hand-offs and loaded skills: steps that rules can match, though they are no tool calls."""

import re
from typing import Literal

from coverage_core.ingest.values import first, mapping, parsed
from coverage_core.records import Call

Kind = Literal["agent", "skill"]

_SKILL_LOADERS = ("Skill", "activate_skill", "load_skill")
_DELEGATORS = ("Task", "task", "Agent", "transfer_to_agent", "delegate_to_agent")
_TRANSFER = "transfer_to_"
# Readers test for these first, to spare every other call the closer look.
STEP_TOOLS = (*_SKILL_LOADERS, *_DELEGATORS, _TRANSFER)


def step(kind: Kind, name: str, like: Call) -> Call:
    """Return a step that has the arguments, status and time of the call that caused it."""
    return Call(
        f"{kind}:{name}", like.args, like.status, None, like.started, None, like.call_id, kind
    )


def with_steps(calls: list[Call], skill: object = None) -> list[Call]:
    """Add a step after each call that loads a skill or hands over to an agent.

    `skill` is the name of the loaded skill, where the log has it apart from the arguments.
    """
    steps = []
    for call in calls:
        steps.append(call)
        if call.kind == "tool" and call.tool.startswith(STEP_TOOLS):
            kind, name = _target(call)
            name = skill or name if kind == "skill" else name
            if name and isinstance(name, str):
                steps.append(step(kind, name, call))
    return steps


def handoff_tool(step_name: str) -> str:
    """Return the tool that frameworks offer for a hand-off, such as `agent:Hotel desk`."""
    return _TRANSFER + re.sub(r"\W", "_", step_name.removeprefix("agent:").lower())


def _target(call: Call) -> tuple[Kind, object]:
    arguments = mapping(parsed(call.args))
    if call.tool in _SKILL_LOADERS:
        return "skill", first(arguments, "skill", "name", "skill_name", "command")
    if call.tool in _DELEGATORS:
        return "agent", first(arguments, "subagent_type", "agent_name")
    if not call.tool.startswith(_TRANSFER):
        return "agent", None
    # Only the answer tells a framework's hand-off from a tool such as transfer_to_savings.
    name = call.tool.removeprefix(_TRANSFER)
    if (call.result or "").casefold().startswith(f"successfully transferred to {name}".casefold()):
        return "agent", name
    return "agent", mapping(parsed(call.result)).get("assistant")
