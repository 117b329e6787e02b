"""Decides whether a tool call failed, for every log format and for the decorator alike.

A call failed if its producer says so, or if its result is plainly an error. Readers only
translate what the producer says, with `reported_status`. The store and the pytest plugin then
pass every call through `call_status`.
"""

import ast
import re
import warnings
from typing import Any

import msgspec

from coverage_core.records import Status

_BROKEN = "error errored err exception fail failed failure timeout timedout 错误 出错 失败 超时"
_STATUSES: dict[Status | None, str] = {
    "ok": "ok okay success successful succeeded true yes done complete completed finished "
    "finishedsuccessfully outcomeok outputavailable 成功 正常 是 完成 已完成 调用成功",
    "error": f"{_BROKEN} false no broken crashed ratelimited notfound invalid retried "
    "否 异常 报错 调用失败 执行失败 已超时 "
    # It was stopped.
    "cancelled canceled aborted interrupted killed expired incomplete skipped denied rejected "
    "declined refused blocked forbidden unauthorized permissiondenied "
    "取消 已取消 中断 已中断 拒绝 已拒绝 被拒绝 "
    # It is still waiting, so it has not done its work.
    "pending waiting queued scheduled started running executing inprogress deferred "
    "awaitingapproval pendingapproval approvalrequired requiresaction "
    "进行中 执行中 处理中 等待 等待中 待处理 待审批 排队中",
    None: "unknown unset none null 未知",
}
# Each word that a producer may give as a status, in lower case and without spaces.
STATUS_WORDS = {word: status for status, words in _STATUSES.items() for word in words.split()}
STATUS_WORDS.update((str(code), "ok" if code < 400 else "error") for code in range(200, 600))

# A result's own `status` often describes an order or a booking, which may well be "cancelled"
# or "pending" after a call that worked. So only these words count there.
_FAILED_RESULTS = frozenset([*_BROKEN.split(), "调用失败", "执行失败"]) | {
    "permissiondenied", "accessdenied", "unauthorized", "forbidden", "approvalrequired"
}  # fmt: skip
_NOTHING = frozenset(
    ["", "none", "null", "nil", "false", "no", "na", "0", "ok", "noerror", "无", "否"]
) | {"success", "成功", "操作成功", "请求成功"}
_ERROR_KEYS = frozenset(
    ["error", "err", "iserror", "errormessage", "errormsg", "exception", "错误", "错误信息"]
)
_SUCCESS_KEYS = frozenset(["ok", "success", "issuccess", "succeeded", "successful", "成功"])
_STATUS_KEYS = frozenset(["status", "状态"])
_WRAPPER_KEYS = ("text", "content", "json", "value", "result", "output", "response", "message")

_FRAMEWORK_SENTENCES = (
    # The OpenAI Agents SDK.
    r"an (\w+ )?error (has )?occurred",
    r"(the )?tool (execution|call|use) (was )?"
    r"(not approved|interrupted|rejected|denied|cancell?ed|error|failed)",
    r"tool \S+ (not found|timed out|failed)",
    r"invalid json input for tool",
    r"multiple handoffs detected",
    # LangChain and LangGraph.
    r"tool input validation error",
    r"tool call limit exceeded",
    r"tool call \S+ with id \S+ (could not be executed|was cancelled)",
    r"(the )?user (rejected|denied|declined|cancell?ed) (the |this )?(tool|request|call)",
    r"\S+ is not a valid tool",
    r"execution stopped before this tool call",
    # Pydantic AI and the MCP SDK.
    r"the tool call was (denied|interrupted)",
    r"tool not executed",
    r"unknown tool( name)?:",
    r"timed out after",
    r"\d+ validation errors?",
    # Claude Code.
    r"tool_use_error>",
    r"the user doesn.t want to proceed with this tool use",
    r"request interrupted by user",
    r"permission to use .{1,200} has been denied",
    # Gemini CLI and CrewAI.
    r"operation (was )?cancell?ed",
    r"i encountered an error",
)
_CHINESE = "错误|失败|异常|出错|报错|超时|被拒绝|权限不足"
_OPENINGS = (
    *_FRAMEWORK_SENTENCES,
    r"error\b|failed to |exception (in thread|occurred)|timeout after|(permission|access) denied",
    r"there was an error|http (error )?[45]\d\d\b.{0,30}(error|timeout|forbidden|unauthorized)",
    r"(exception|fatal|failed|failure|timeout|timed out)\s*([:：\]!]|\.?$)",
    r"(fail|err|errored|crashed|broken|timedout)$",
    r"(?-i:[\w.]*[a-zA-Z](Error|Exception))\s*([:：(]|$)",  # ValueError: boom
    r"(\w+ ){1,3}(error|exception)( -?\d+)?\s*[:：]",  # SQL error: boom
    r"([45]\d\d )?(internal|server|internal server|unknown|unexpected|network) error\b",
    r"([a-z]\w* ){1,2}(failed|timed out)\s*([:：(]|\.?$|with |after )",  # Refund failed: boom
    r"(错误|异常|报错)信息[:：]|失败原因[:：]",
    rf"\w{{0,16}}({_CHINESE})[了码]?([\s:：,，.。!！(（\]】]|$)",
)
_OPENING = re.compile(
    rf"[\s\ufeff\[(<*#!【❌⚠️🚫]*((sorry|抱歉|对不起)[,，] ?)?({'|'.join(_OPENINGS)})", re.IGNORECASE
)
# These openings count errors, say that there were none, or give the verdict of a tool that tests.
_HARMLESS = re.compile(
    r"\W*(error[- ]free|(?-i:error[.-][a-z])"  # such as the file error.log
    r"|error (rates?|counts?|budget|logs?|margin|bars?|report|summary|codes|messages)"
    r"\s*([:=\d]|(is|are|was|for)\b)"
    r"|(\w+ ){0,2}(no|0|zero|without|standard|squared?|absolute|relative|of|and) (error|exception)"
    r"|(no \w+|nothing|none|(\w+ )?(tests?|checks?)) failed"
    r"|[\w ]{1,40}[:：= ]\s*(0|0\.\d+|none|null|nil|false|无)\s*([%个,，;；\n]|\.?$)"
    r"|timeout:\s*\d"
    r"|\w*(无|没有|未发现|未检测到|未见|未|已修复|(?<!\d)0个?)(任何)?"
    rf"({_CHINESE}))",
    re.IGNORECASE,
)
_ANYWHERE = ("\nTraceback (most recent call last)", "\n\nFix the errors and try again.")
_PRINTED_FLAGS = (" isError=True", " is_error=True")  # the MCP SDK's result, as `str` gives it
_FIRST_FIELD = re.compile(r"""\{\s*["'](\w+)["']\s*:\s*["']?([^,"']*)""")
_STRUCTURE = re.compile(r"""[\[{"']|\w+\(\w+=""")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # as a command prints it to a terminal
_PUNCTUATION = re.compile(r"[\W_]+")
_LONGEST_REPR = 100_000
_DEEPEST_WRAPPING = 8

# Every result that is plainly an error holds one of these, so a whole column can be sifted
# with one search. The syntax is common to Python and RE2. JSON may escape Chinese characters.
ERROR_HINTS = "(?i)" + "|".join(
    [
        r"err|exception|fail|fatal|traceback|denied|forbidden|unauthorized|approval|crashed|broken|time.{0,2}out",
        r"(ok|success|succeeded|successful)\W+(false|no|0)",
        *_FRAMEWORK_SENTENCES,
        *(
            "".join(rf"({letter}|\\+u{ord(letter):04x})" for letter in word)
            for word in [*_CHINESE.split("|"), "成功"]
        ),
    ]
)


def reported_status(said: object) -> Status | None:
    """Translate a producer's word for how a call went. An unknown word is no success."""
    return STATUS_WORDS.get(_word(said) or "unknown", "error")


def call_status(reported: Status | None, result: str | None) -> Status | None:
    """Return a call's status, given what its producer reported and what the tool answered."""
    return "error" if reported != "error" and result and is_plain_error(result) else reported


def is_plain_error(result: object, depth: int = 0) -> bool:
    """Tell whether a tool's answer is an error, as text, as an object or inside content blocks."""
    if depth > _DEEPEST_WRAPPING:
        return False
    if isinstance(result, str):
        said = result.strip()
        if said.startswith("```"):  # a block of Markdown
            said = said.partition("\n")[2].removesuffix("```").strip()
        if _STRUCTURE.match(said) and (value := _structure_in(said)) is not None:
            return is_plain_error(value, depth + 1)
        return _is_error_text(said)
    if isinstance(result, list):  # a list of records is data, whatever the records say
        is_sole_text = len(result) == 1 and isinstance(result[0], str)
        return any(is_plain_error(i, depth + 1) for i in result if is_sole_text or _is_block(i))
    if not isinstance(result, dict):
        return False
    if any(_is_error_field(key, value) for key, value in result.items()):
        return True
    if "errors" in result and [key for key in result if result[key]] == ["errors"]:
        return isinstance(result["errors"], list)  # GraphQL's answer when it has no data
    if _is_block(result) or isinstance(result.get("content"), list):
        keys = (*_WRAPPER_KEYS, "structuredContent", "structured_content")
        return any(is_plain_error(result[key], depth + 1) for key in keys if key in result)
    return False


def tells_of_error(value: object) -> bool:
    """Tell whether an `error` field is filled in. Producers leave it empty in many ways."""
    if isinstance(value, dict):
        return any(map(tells_of_error, value.values()))
    return bool(value) and _word(value) not in _NOTHING


def _word(value: object) -> str:
    return "" if value is None else _PUNCTUATION.sub("", str(value)).casefold()


def _is_error_text(said: str) -> bool:
    if _OPENING.match(opening := _COLOUR.sub("", said[:300])) and not _HARMLESS.match(opening):
        return True
    if said.startswith("meta=") and any(flag in said for flag in _PRINTED_FLAGS):
        return True
    return any(sentence in f"\n{said}" for sentence in _ANYWHERE)


def _is_error_field(key: object, value: object) -> bool:
    name = str(key).replace("_", "").lower()
    if name in _ERROR_KEYS:
        return tells_of_error(value)
    if name in _SUCCESS_KEYS:
        return _word(value) in ("false", "no", "0", "否")
    if name in _STATUS_KEYS:
        return isinstance(value, str) and _word(value) in _FAILED_RESULTS
    return name == "type" and value == "error"


def _is_block(value: object) -> bool:
    """A block only wraps the answer, as a text block or `{"result": ...}` does."""
    if not isinstance(value, dict):
        return False
    if value.get("type") in ("text", "input_text", "output_text", "json", "tool_result", "error"):
        return True
    return len(value) == 1 and next(iter(value)) in (*_WRAPPER_KEYS, "error")


def _structure_in(said: str) -> object:
    """Read JSON or a Python repr. Of one that was cut short, only the first field is read."""
    try:
        return msgspec.json.decode(said)
    except (ValueError, msgspec.DecodeError, RecursionError):
        pass
    if len(said) <= _LONGEST_REPR:
        try:
            with warnings.catch_warnings(action="ignore"):
                return _value_of(ast.parse(said, mode="eval").body) or None
        except (ValueError, SyntaxError, MemoryError, RecursionError):
            pass
    field = _FIRST_FIELD.match(said)
    return {field[1]: field[2]} if field else None


def _value_of(node: ast.expr | None) -> Any:
    """Unlike `ast.literal_eval`, this gets past the dates and other objects in a repr."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Dict(keys, values):
            return {str(_value_of(k)): _value_of(v) for k, v in zip(keys, values, strict=True)}
        case ast.List(items) if not any(isinstance(item, ast.Name) for item in items):
            return list(map(_value_of, items))
        case ast.Call(args=[], keywords=fields) if fields:
            return {field.arg: _value_of(field.value) for field in fields}
        case ast.Call() | ast.Name():
            return ast.unparse(node)
    return None
