"""What people call the columns of a table, and what they write in them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

from coverage_core.ingest import failures
from coverage_core.ingest.sheets import Synonyms, heading
from coverage_core.ingest.values import parsed
from coverage_core.records import Layer, Outcome, Status

# The more usual names come first.
_COLUMN_NAMES = {
    "trace_id": "trace conversation_id session_id thread_id chat_id dialog_id dialogue_id "
    "episode_id request_id session 追踪id 跟踪id 链路id 轨迹id 会话id 对话id 会话编号 对话编号 "
    "追踪编号 请求id 会话",
    "tool": "tool_name tool_called called_tool tool_used function_name function api_name api "
    "工具 工具名 工具名称 调用工具 函数名 函数名称 函数 接口名 接口名称 接口",
    "calls": "tool_calls tools_called called_tools tools_used actual_tools tool_sequence "
    "function_calls 工具调用 调用链 工具调用链 实际调用工具",
    "call_id": "tool_call_id tool_use_id span_id 调用id",
    "args": "arguments tool_args tool_arguments tool_input tool_params tool_parameters "
    "function_args function_arguments args_json arguments_json params parameters input_parameters "
    "参数 入参 工具参数 调用参数 请求参数 输入参数",
    "status": "tool_status call_status status_code http_status "
    "调用状态 工具状态 状态 执行状态 状态码",
    "success": "is_success succeeded successful ok 是否成功",
    "error": "is_error has_error tool_error error_message error_msg exception errors err errored "
    "error_type error_code error_text is_failed timed_out 错误码 是否失败 是否错误 "
    "错误 错误信息 异常 异常信息 报错",
    "timestamp": "started_at start_time started called_at created_at event_time datetime "
    "date_time ts time date 时间戳 时间 调用时间 开始时间 执行时间 创建时间 日期",
    "query": "user_query user_input user_message user_question user_prompt question utterance "
    "prompt 用户问题 用户输入 用户提问 用户请求 用户查询 问题 提问 查询",
    "test_id": "test_case_id case_id test_name test_case_name test_case case_name nodeid test "
    "case task_id 用例id 用例编号 测试id 测试编号 测试用例id 测试用例编号 用例名称 用例名 "
    "测试名称 测试用例 用例 测试",
    "trial": "trial_id trial_number trial_no trial_index repeat repetition epoch iteration "
    "试次 试验 试验序号 试验编号 试验次数 轮次 第几次",
    "retries": "retry retried retry_count num_retries reruns rerun flaky 重试次数 重试 是否重试",
    "outcome": "test_outcome test_result test_status verdict pass_fail passed is_passed is_pass "
    "pass 测试结果 用例结果 是否通过 测试结论 结论 测试状态 通过",
    "score": "reward 得分 分数 评分",
    "skills": "skill skill_ids skill_id skill_tags tags tag 技能 技能id 技能编号 技能标签 "
    "关联技能 覆盖技能 标签",
    "result": "tool_result tool_output tool_response output 结果 执行结果 调用结果 返回结果 "
    "返回值 工具结果 输出 return_value function_result function_response function_output "
    "返回 返回内容 返回信息 返回数据 工具返回 工具输出 响应结果 响应内容 输出结果",
    "reply": "answer final_answer agent_reply agent_response 回复 回答 答复",
    "message": "failure_message failure_reason reason 失败原因 失败信息 原因",
    "duration_ms": "latency_ms elapsed_ms 耗时ms 耗时毫秒",
    "model": "model_name llm 模型 模型名称",
    "input_tokens": "prompt_tokens 输入token 输入tokens",
    "output_tokens": "completion_tokens 输出token 输出tokens",
    "tokens": "total_tokens token数",
    "layer": "test_layer test_level 测试层级 测试层 层级",
}
COLUMNS = tuple(_COLUMN_NAMES)
_SYNONYMS = Synonyms(_COLUMN_NAMES)

_TEST_PASSED = "passed pass 通过 已通过 测试通过 合格"
_FINE = "ok okay success successful succeeded true yes 成功 正常 是 ✓ ✔ ✅ √"
_FAILED = "failed fail failure false no 失败 否 ✗ ✘ ❌ ×"
_BROKEN = "error errored err exception broken crashed timeout timedout 错误 异常 出错 报错 超时"
_OUTCOMES: dict[Outcome, str] = {
    "passed": f"{_TEST_PASSED} {_FINE} correct y 1 正确",
    "failed": f"{_FAILED} notpassed incorrect wrong ko nok ng xfail xfailed xpass xpassed n 0 "
    "不通过 未通过 不合格 测试失败",
    "error": _BROKEN,
    "skipped": "skipped skip ignored disabled pending todo blocked notrun notexecuted untested "
    "跳过 已跳过 忽略 未执行 未运行 未测试 未测 阻塞",
}
_LAYERS: dict[Layer, str] = {
    "unit": "unit 单元 单元测试",
    "integration": "integration 集成 集成测试",
    "e2e": "e2e endtoend 端到端 端到端测试",
}
OUTCOME_WORDS = {word: outcome for outcome, words in _OUTCOMES.items() for word in words.split()}
_MARKS: dict[Status | None, str] = {"ok": f"{_FINE} {_TEST_PASSED}", "error": _FAILED}
STATUS_WORDS = {word: status for status, words in _MARKS.items() for word in words.split()}
STATUS_WORDS |= failures.STATUS_WORDS
SUCCESS_WORDS: dict[str, Status | None] = STATUS_WORDS | {"1": "ok", "0": "error"}
_LAYER_WORDS = {word: layer for layer, words in _LAYERS.items() for word in words.split()}
PASS_WORDS = frozenset(_TEST_PASSED.split())  # said of tests, hardly ever of calls
FINE_WORDS = frozenset(_FINE.split())
# How databases, pandas and people write an empty cell.
NULLS = ("NULL", "null", "NaN", "nan", "NaT", "NA", "N/A", "#N/A", "<NA>", "\\N")
BLANKS = (*NULLS, "None", "none", "n/a", "-", "—")

# What these hold depends on whether the table has calls.
_REQUEST_NAMES = ("request", "input", "请求", "输入")
_RESPONSE_NAMES = ("response", "响应")
# Columns that describe a row, and that are not expected to hide calls, however nested they are.
_SIDE_NOTE = re.compile(
    r"(meta|metadata|labels|usage|tokenusage|context|headers|user|extra|metrics|config|env)$"
    r"|expected|reference|groundtruth|期望|预期|元数据"
)
_EXPECTED_CALLS = re.compile(
    r"(expected|reference|gold|target|groundtruth|期望|预期).*"
    r"(tool|call|function|trajectory|action|工具|调用)"
)


def column_names(
    header: Iterable[str], chosen: Mapping[str, str], has_calls: bool = False
) -> dict[str, list[str]]:
    """Return, under our name for each column, its names in the header, the most usual first."""
    left_out = left_out_headings(chosen)
    names = [name for name in header if not left_out or heading(name) not in left_out]
    found: dict[str, list[str]] = {}
    for column, wanted in chosen.items():
        if alike := [name for name in names if wanted and heading(name) == heading(wanted)]:
            found[column] = [wanted if wanted in alike else alike[0]]
    settled = {*found, *(column for column, wanted in chosen.items() if not wanted)}
    taken = {name for (name,) in found.values()}

    def add(column: str, name: str) -> None:
        # A trace may also be its own test.
        if column not in settled and (name not in taken or column == "trace_id"):
            found.setdefault(column, []).append(name)

    for (_, column), name in sorted((known, n) for n in names if (known := known_column(n))):
        add(column, name)
    if "tool" in found:
        found.pop("calls", None)
    has_calls = has_calls or "tool" in found
    responses_are_results = has_calls and "result" not in found
    for name in names:
        if heading(name) in _REQUEST_NAMES and (has_calls or len(found) > 1):
            add("args" if has_calls else "query", name)
        elif heading(name) in _RESPONSE_NAMES:
            add("result" if responses_are_results else "reply", name)
    return found


def left_out_headings(chosen: Mapping[str, str]) -> set[str]:
    """Return the table's own columns that `--column NAME=` leaves out."""
    return {heading(name) for name, to in chosen.items() if not to and name not in COLUMNS}


def is_side_note(name: str) -> bool:
    """Tell whether a column only describes its row, as `metadata` does."""
    return bool(_SIDE_NOTE.match(heading(name))) and not known_column(name)


def names_expected_calls(name: str) -> bool:
    """Tell whether a column holds the calls that a test expects."""
    return bool(_EXPECTED_CALLS.match(heading(name)))


def is_response(name: str) -> bool:
    """Tell whether a column holds a tool's result on a call's row, and else the agent's reply."""
    return heading(name) in _RESPONSE_NAMES


@lru_cache(maxsize=4096)
def known_column(name: str) -> tuple[int, str] | None:
    """Return the rank of a name among its synonyms, and our name. A remark may follow it."""
    return _SYNONYMS.ranked(name) if len(name) <= 60 else None


def word(cell: str) -> str:
    """Return a cell as the word to look up: `Timed out` is `timedout`, `✅ PASS` is `pass`."""
    text = unicodedata.normalize("NFKC", cell).casefold().removesuffix(".0")
    text = re.sub(r"(?<=\w)[\s_-]+(?=\w)|[\s\ufe0f]|[.!。]$", "", text)
    return text.strip("✓✔✅√✗✘❌×⏭⚠") or text


def layer(cell: str) -> str:
    """Return the test layer that a cell names, or "" if it names none."""
    return _LAYER_WORDS.get(word(cell), "")


def reports_error(cell: str) -> bool:
    """Tell whether a cell of an `error` column reports one. `{"code": null}` and `200` do not."""
    is_fine = word(cell) in ("0", "200", "success", "成功", "正常")
    return not is_fine and failures.tells_of_error(parsed(cell))


def number(cell: str) -> float:
    """Read a number, also `0,8` or `80%`. Refuse `1,000`, which may be 1 or 1000."""
    text = "".join(unicodedata.normalize("NFKC", cell).split()).replace("−", "-")
    if text.endswith("%"):
        return round(number(text[:-1].removesuffix("%")) / 100, 12)
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise ValueError(cell)
    value = float({"true": "1", "false": "0"}.get(text.lower(), text.replace(",", ".")))
    if not math.isfinite(value):
        raise ValueError(cell)
    return value


def amount(cell: str) -> float:
    """Read a count or a time span, in which a comma before three digits marks thousands."""
    return number(re.sub(r"(?<=\d)[,'](?=\d{3}\b)", "", cell))


def without_points(cell: str) -> str:
    """Remove the points that mark thousands where the comma is decimal, as in `1.250,5`."""
    return cell.replace(".", "") if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?", cell) else cell


def count(cell: str) -> float:
    """Read a whole number that is not negative."""
    value = amount(cell)
    if not value.is_integer() or not 0 <= value < 2**53:
        raise ValueError(cell)
    return value


def retries(cell: str) -> float:
    """Read how often a test was retried, which may also be written as yes or no."""
    said = STATUS_WORDS.get(word(cell)) if not cell[0].isdigit() else None
    return count(cell) if said is None else float(said == "ok")


def tags(cell: str) -> list[str]:
    """Split `S1;S2`, `S1, S2`, or a list as JSON or Python writes it."""
    listed = cell.startswith("[") and cell.endswith("]")
    separators = r"[;；\n]" if ";" in cell and not listed else r"""[;；,，、|\n]|['"] ['"]"""
    parts = re.split(separators, cell[1:-1] if listed else cell)
    return [tag for part in parts if (tag := part.strip().strip("\"'"))]
