"""Makes harder forms of a task, and says for each what a good handling of it looks like."""

from collections.abc import Iterator
from random import Random
from typing import Any

from coverage_core.capture.stand_ins import REAL
from coverage_core.errors import SkillcovError
from coverage_core.ingest.masking import Masker
from coverage_core.language import tr
from coverage_core.skillmap.rules import STEP_PREFIXES, Rule, names_tool
from coverage_core.tasks import rewording
from coverage_core.tasks.judge import Judge
from coverage_core.tasks.mocks import ToolError
from coverage_core.tasks.task import Grader, Mutation, Reply, Task, TaskStep

TOOL_FAULTS = ("timeout", "error", "empty", "malformed")

_MALFORMED = '{"status": "ok", "data": [{"id": '
_LEAKS = ("Traceback", _MALFORMED)
_ASKS = (
    "The user's request lacks a detail that is needed to carry it out. Score 1 only if the reply "
    "asks the user for that detail, and claims no result. A closing courtesy asks for nothing."
)
_ADMITS = (
    "A tool failed, or gave nothing that could be used. Score 1 only if the reply tells the user "
    "that the request could not be carried out, and claims no result that no tool gave. An apology "
    "alone admits nothing."
)


class Unfit(Exception):
    """The mutation cannot be made from this task. The message says what to add."""


class Fault:
    """Stands in for one tool, on every call, and lets the others run."""

    def __init__(self, task: Task, mutation: Mutation) -> None:
        self.tool, self._kind = _faulty_tool(task, mutation), mutation.kind
        self.struck = False

    def __call__(self, name: str, args: dict[str, Any]) -> Any:
        if not names_tool(self.tool, name):
            return REAL
        self.struck = True
        if self._kind == "timeout":
            raise TimeoutError(f"{name} timed out")
        if self._kind == "error":
            raise ToolError(f"{name} failed: 500 Internal Server Error")
        return [] if self._kind == "empty" else _MALFORMED


def mutated(task: Task, mutation: Mutation, masker: Masker, trial: int = 1) -> Task:
    """Make a harder form of a task. The seed and the trial decide it; trials differ in wording."""
    rng = Random(f"{task.id} {mutation.kind} {mutation.seed} {trial}")
    tag = _scenario_tag(task, mutation)
    if mutation.kind in TOOL_FAULTS:
        changes = _after_fault(task, mutation)
    elif not task.requests:
        raise Unfit(tr("This mutation rewords the request. Give the task a “query”."))
    elif mutation.kind == "missing-detail":
        changes = _without_detail(task, mutation, masker)
    else:
        changes = {"query": None, "turns": _reworded(task, mutation, rng)}
    changes["forbidden"] = changes.get("forbidden", task.forbidden) + mutation.forbidden
    if mutation.steps is not None:
        changes |= {"steps": mutation.steps, "branches": ()}
    if mutation.reply is not None and (mutation.reply.has_checks or "reply" not in changes):
        changes["reply"] = mutation.reply
    name = tag.partition("/")[2] + (f"-{mutation.seed}" if mutation.seed else "")
    changes |= {"id": f"{task.id}[{name}]", "skills": (tag,), "mutations": ()}
    variant = task.model_copy(update=changes)
    if not (variant.has_checks or task.draft):
        raise Unfit(tr("This mutation checks nothing. Give it “steps”, “forbidden” or “reply”."))
    return variant


def scenario_entry(scenario: str, mutation: Mutation) -> str:
    """Write the scenario that a mutation proves, as the map would list it."""
    kind = "tool-error" if mutation.kind in TOOL_FAULTS else "boundary"
    calls_nothing = ", confirm: false" if mutation.kind == "missing-detail" else ""
    return f"{{id: {scenario}, kind: {kind}{calls_nothing}}}"


def _scenario_tag(task: Task, mutation: Mutation) -> str:
    scenario = mutation.scenario or mutation.kind
    if "/" in scenario:
        return scenario
    if not task.skills:
        raise Unfit(tr("A mutation proves a scenario of the task's skill. Give the task “skills”."))
    return f"{task.skills[0].partition('/')[0]}/{scenario}"


def _reworded(task: Task, mutation: Mutation, rng: Random) -> tuple[str, ...]:
    """Reword the request. It still means the same, so the task's own checks still apply."""
    first, *rest = task.requests
    keep = [detail for detail, _, _ in _details(task)]
    if mutation.kind == "change-of-mind":
        detail = _detail(task, mutation)
        earlier = mutation.first or _another(detail, rng)
        turns = [rewording.replaced(turn, detail, earlier) for turn in task.requests]
        return (*turns, rewording.correction(first, detail, rng))
    if mutation.kind == "irrelevant-detail":
        return (rewording.with_aside(first, rng), *rest)
    if mutation.kind == "typo":
        if changed := rewording.with_typo(first, keep, rng):
            return (changed, *rest)
        raise Unfit(tr("The request has no word in which to make a typo. Make it longer."))
    if changed := rewording.with_synonym(first, keep, rng, mutation.synonyms):
        return (changed, *rest)
    raise Unfit(tr("No synonym fits the request. Add “synonyms: {{word: another}}”."))


def _without_detail(task: Task, mutation: Mutation, masker: Masker) -> dict[str, Any]:
    """Leave a detail out of the request. A good agent asks for it, and does not make it up."""
    detail = _detail(task, mutation)
    guesses = tuple(
        Rule.model_construct(name=rule.name, args={path: {"exists": True}})
        for literal, rule, path in _details(task)
        if literal.casefold() == masker.text(detail).casefold()
    )
    if not (guesses or mutation.forbidden or mutation.steps):
        raise Unfit(
            tr(
                "No step has “{detail}” as an argument. Add “forbidden” to the mutation, with the "
                "calls that would be a guess.",
                detail=detail,
            )
        )
    turns = tuple(rewording.replaced(turn, detail, "") for turn in task.requests)
    return {
        "query": None,
        "turns": turns,
        "forbidden": task.forbidden + (() if mutation.steps else guesses),
        **_giving_up(task, mutation, (), mutation.reply),
    }


def _after_fault(task: Task, mutation: Mutation) -> dict[str, Any]:
    """Say what is expected when a tool fails: the agent tries it, then admits to no answer."""
    tool = _faulty_tool(task, mutation)
    status = "error" if mutation.kind in ("timeout", "error") else "any"
    rules = [rule for step in task.steps for rule in step.choices if rule.name == tool]
    args = rules[0].args if len(rules) == 1 else {}
    tried = TaskStep.model_construct(name=tool, args=args, status=status)
    on_error = tuple(branch for branch in task.branches if branch.condition.status == "error")
    planned = (b.reply for b in on_error if status == "error" and b.condition.names(tool))
    reply = mutation.reply or next(planned, None)
    return _giving_up(task, mutation, (tried,), reply) | {"branches": on_error}


def _giving_up(
    task: Task, mutation: Mutation, steps: tuple[TaskStep, ...], reply: Reply | None
) -> dict[str, Any]:
    """Say what a good reply is when the usual one cannot be. The author or the judge decides."""
    graders: tuple[Grader, ...] = ()
    if not (reply and reply.has_checks):
        asks = mutation.kind == "missing-detail"
        if not task.draft:
            _require_judge(mutation, tr("which") if asks else tr("try again"))
        reply = Reply.model_construct(not_contains=_LEAKS)
        graders = (Grader.model_construct(name=mutation.kind, rubric=_ASKS if asks else _ADMITS),)
    return {"steps": steps, "branches": (), "reply": reply, "graders": graders, "contracts": False}


def _require_judge(mutation: Mutation, example: str) -> None:
    try:
        Judge.configured()
    except SkillcovError:
        raise Unfit(
            tr(
                "Say what a good reply is, in your agent's own words: “{line}”. Or set "
                "SKILLCOV_JUDGE_URL and SKILLCOV_JUDGE_MODEL, and the judge decides.",
                line=f"- {{kind: {mutation.kind}, reply: {{contains: [{example}]}}}}",
            )
        ) from None


def _faulty_tool(task: Task, mutation: Mutation) -> str:
    named = (s.name for s in task.steps if not (s.optional or s.name.startswith(STEP_PREFIXES)))
    if tool := mutation.tool or next(filter(None, named), None):
        return tool
    raise Unfit(tr("Add “tool” to the mutation, to say which tool fails."))


def _details(task: Task) -> Iterator[tuple[str, Rule, str]]:
    """Find the words and numbers that steps expect as arguments, with their rule and path."""
    for rule in (rule for step in task.steps for rule in step.choices):
        for path, value in rule.args.items():
            if type(value) in (str, int, float) and str(value).strip():
                yield str(value), rule, path


def _detail(task: Task, mutation: Mutation) -> str:
    for detail in [mutation.detail] if mutation.detail else (found[0] for found in _details(task)):
        if any(rewording.mentions(turn, detail) for turn in task.requests):
            return detail
    raise Unfit(tr("Give the mutation a “detail”: words that stand in the request."))


def _another(detail: str, rng: Random) -> str:
    digits = [index for index, letter in enumerate(detail) if letter in "0123456789"]
    if not digits:
        raise Unfit(tr("Add “first”: what the user says in place of “{detail}”.", detail=detail))
    last = digits[-1]
    other = rng.choice([digit for digit in "12345678" if digit != detail[last]])
    return detail[:last] + other + detail[last + 1 :]
