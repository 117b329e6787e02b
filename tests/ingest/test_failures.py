"""Whether a call failed, from what its producer says and from what the tool answered."""

import json

import pytest

from coverage_core.ingest.columns import Columns
from coverage_core.ingest.failures import call_status, reported_status
from coverage_core.records import Call, Trace
from coverage_core.store.failed_calls import with_failures

ERRORS = [
    "The tool call failed.",
    "Tool 'refund' failed with error: boom",
    "An unexpected error occurred",
    "There was an error processing the refund",
    "HTTP 500 Internal Server Error",
    "User denied the request",
    "[Request interrupted by user for tool use]",
    "Permission to use Bash has been denied.",
    "Operation cancelled by the user.",
    "错误信息：订单不存在",
    '```json\n{"error": "timeout"}\n```',
    '{"error_msg": "timeout"}',
    '{"status": "permission_denied"}',
    "Error: no such order",
    "  error: boom",
    "ERROR",
    "Error handling the request: boom",
    "Refund failed: no such order",
    "Sorry, an error occurred.",
    "Tool call was cancelled",
    "错误 404：找不到",
    "抱歉，发生错误",
    '{"type": "error", "message": "no"}',
    "meta=None content=[TextContent(type='text', text='no')] isError=True",
    "\x1b[31mError\x1b[0m: boom",
    "[ERROR] the gateway is down",
    "❌ Error 404",
    "Error executing tool refund",
    "Traceback (most recent call last):",
    'starting\nTraceback (most recent call last):\n  File "a.py"',
    "ValueError: boom",
    "requests.exceptions.HTTPError: 500",
    "KeyError('order')",
    "SQL Error: no such table",
    "MCP error -32602: bad arguments",
    "500 Internal Server Error",
    "Failed to connect",
    "failed",
    "Crashed",
    "Request timed out",
    "Permission denied",
    "An error occurred while running the tool. Please try again. Error: boom",
    "Tool execution was not approved.",
    "Tool 'refund' timed out after 2 seconds.",
    "User rejected the tool call for `refund` with reason: no",
    "The tool call was denied.",
    "no such order\n\nFix the errors and try again.",
    "Unknown tool: refund",
    "<tool_use_error>File not found</tool_use_error>",
    "错误：订单不存在",
    "退款失败，请稍后再试",
    "调用工具时发生错误: 500",
    "请求超时",
    "【错误】没有权限",
    '{"error": "timeout"}',
    '{"id": 1, "Error": {"code": 5}}',
    '{"ok": false}',
    '{"success": "False"}',
    '{"status": "ERROR", "detail": "x"}',
    '{"isError": true, "content": []}',
    '{"errors": [{"message": "x"}], "data": null}',
    '{"状态": "失败"}',
    '{"\\u6210\\u529f": false}',
    "{'success': False, 'at': datetime.date(2026, 1, 2)}",
    "{'error': ValueError('boom')}",
    "CallToolResult(content=[TextContent(type='text', text='no')], isError=True)",
    '{"error": "a long answer that was cut sho',
]
SUCCESSES = [
    "error.log\nmain.py",
    "Trial and error: a history",
    '{"error_msg": "success", "data": 1}',
    "done",
    "Fixed the error.",
    "No tests failed.",
    "Speed test failed: no signal.",
    "Error codes are listed here",
    "错误 0 个",
    "错误码：0",
    "Errors found: 0",
    "Error rate: 0.2%",
    "Error: none",
    "Failed: 0, passed: 12",
    "No error.",
    "Finished without error",
    "Standard error: 1.5",
    "Timeout: 30s",
    "The guide explains what Error: 42 means.",
    "Terror: a history",
    "错误数：0",
    "未发现错误。",
    "检查完成，无异常",
    "失败：0",
    '{"error": null, "refunded": 12}',
    '{"error": "", "ok": true}',
    '{"error": false}',
    '{"error": "(none)"}',
    '{"error": {"code": 0, "message": ""}}',
    '{"errors": []}',
    '{"status": "cancelled", "reservation": "A1"}',
    '{"status": "pending"}',
    '{"job": {"status": "failed", "error": "x"}}',
    '[{"id": 1, "status": "failed"}]',
    '{"title": "Error: a memoir", "text": "Error: chapter one"}',
    "{'error': None}",
    "[" * 5000,
]


def wrappings(result):
    block = {"type": "text", "text": result}
    wrapped = [result, block, [block], {"content": [block], "isError": False}, {"result": result}]
    return [result, repr([block]), *map(json.dumps, wrapped)]


@pytest.mark.parametrize("result", ERRORS)
def test_a_plain_error_fails_the_call_however_it_is_wrapped(result):
    assert {call_status("ok", wrapped) for wrapped in wrappings(result)} == {"error"}


@pytest.mark.parametrize("result", SUCCESSES, ids=lambda result: result[:40])
def test_a_success_may_mention_errors(result):
    assert {call_status("ok", wrapped) for wrapped in wrappings(result)} == {"ok"}


def test_the_producer_is_believed_about_a_failure_and_no_result_is_no_error():
    assert (call_status("error", "done"), call_status(None, None)) == ("error", None)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["SUCCESS", "completed", True, 200, "成功"], "ok"),
        (["Denied", "CANCELLED", "timed out", "in_progress", "待审批", 503, False, "odd"], "error"),
        ([None, "", "UNSET"], None),
    ],
)
def test_status_words(words, status):
    assert set(map(reported_status, words)) == {status}


def test_a_table_of_calls_is_judged_as_each_call_is():
    results = [None, *(wrapped for result in ERRORS + SUCCESSES for wrapped in wrappings(result))]
    calls = [Call("t", None, said, result) for result in results for said in (None, "ok", "error")]
    table = with_failures(Columns.of([Trace("t", calls)]).calls)
    assert table["status"].to_pylist() == [call_status(c.status, c.result) for c in calls]
