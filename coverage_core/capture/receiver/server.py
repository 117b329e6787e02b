"""The OTLP/HTTP server. It decides who may send, and acknowledges spans once they are kept."""

import gzip
import hmac
import io
import logging
import re
import socket
import sqlite3
import time
import zlib
from collections.abc import Callable
from ipaddress import ip_address
from threading import Thread
from typing import Self

import msgspec
import uvicorn
from google.protobuf.message import DecodeError
from opentelemetry.proto.trace.v1.trace_pb2 import Status
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from coverage_core.errors import SkillcovError
from coverage_core.ingest.json_documents import decode
from coverage_core.ingest.source import BadRecord
from coverage_core.ingest.spans.conventions import Span
from coverage_core.ingest.spans.otlp import Export, spans_of
from coverage_core.ingest.spans.protobuf import spans_in_export
from coverage_core.language import tr

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 32 * 2**20  # as it is sent, and again after gunzip
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_HEXADECIMAL = re.compile("[0-9a-f]*")
_LOGGERS = ("uvicorn.error", "uvicorn.access")
_LONGEST_WAIT = 5  # seconds, for the last requests when it stops


class Receiver:
    """Listens inside a `with` block, on a thread of its own. Port 0 takes any free one.

    `keep(spans, origin)` must return only when they are safe. `origin` is whatever the sender's
    address has before `/v1/traces`.
    """

    def __init__(
        self,
        keep: Callable[[list[Span], str], None],
        host: str = LOOPBACK,
        port: int = 0,
        token: str | None = None,
        warn: Callable[[str], None] = lambda sentence: None,
    ) -> None:
        if not (token or _is_loopback(host)):
            raise SkillcovError(
                tr(
                    "Other machines could send to {host}. Set SKILLCOV_TOKEN to a secret, which "
                    "senders must then give as “Authorization: Bearer …”.",
                    host=host,
                )
            )
        self.token = token
        self.lost_spans = False  # a request from an admitted sender was refused
        self._keep, self._warn, self._address = keep, warn, (host, port)
        self._last_heard = 0.0
        self._warned: set[int] = set()

    def __enter__(self) -> Self:
        host, port = self._address
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as fault:
            raise SkillcovError(
                tr(
                    "Cannot listen on {host}, port {port} ({problem}). Choose another port.",
                    host=host,
                    port=port,
                    problem=fault.strerror,
                )
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            Starlette(routes=[Route("/{path:path}", self._answer, methods=["POST"])]),
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,  # under pytest, logging belongs to the suite
            proxy_headers=False,
            timeout_keep_alive=120,  # longer than exporters keep an idle connection
            timeout_graceful_shutdown=_LONGEST_WAIT,
        )
        config.load()  # here, so that a fault in it is not lost on the thread
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self._server.run, args=([self._socket],), daemon=True)
        for name in _LOGGERS:
            logging.getLogger(name).addFilter(self._is_anothers)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()
        for name in _LOGGERS:
            logging.getLogger(name).removeFilter(self._is_anothers)

    def _is_anothers(self, record: logging.LogRecord) -> bool:
        """Keep our chatter out of the log, which a suite that runs uvicorn itself may check."""
        return record.thread != self._thread.ident or record.levelno >= logging.ERROR

    @property
    def url(self) -> str:
        """The address at which a process on this machine reaches the receiver."""
        host, port = self._socket.getsockname()[:2]
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def wait_for_quiet(self, seconds: float) -> None:
        """Give processes that are still running the time to send what they hold."""
        began = time.monotonic()
        while (now := time.monotonic()) < began + _LONGEST_WAIT:
            if now >= max(began, self._last_heard) + seconds:
                return
            time.sleep(seconds / 10)

    async def _answer(self, request: Request) -> Response:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        origin, _, signal = f"/{request.path_params['path']}".rpartition("/v1/")
        admitted = False
        try:
            self._admit(request)
            if signal not in ("traces", "metrics", "logs"):
                raise HTTPException(404, tr("Send spans to /v1/traces."))
            # An SDK sends metrics and logs to the same address, and complains if they are refused.
            if admitted := signal == "traces":
                self._receive(await _body_of(request, kind), kind, origin.strip("/"))
        except HTTPException as refusal:
            self.lost_spans |= admitted
            if refusal.status_code not in self._warned:
                self._warned.add(refusal.status_code)
                self._warn(tr("A request was refused: {problem}", problem=refusal.detail))
            return _refusal(refusal, kind)
        return Response(b"{}" if kind == _JSON else b"", media_type=kind)

    def _admit(self, request: Request) -> None:
        # A browser names the page in each POST, also if the page's name was made to point here.
        if "origin" in request.headers:
            raise HTTPException(403, tr("Web pages may not send spans here."))
        if self.token:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(given.strip().encode("latin-1"), self.token.encode())
            if not (is_right and scheme.lower() == "bearer"):
                sentence = tr("Give the token, as “Authorization: Bearer …”.")
                raise HTTPException(401, sentence, {"WWW-Authenticate": "Bearer"})
        elif not _is_loopback(re.sub(r":\d+$", "", request.headers.get("host", "")).strip("[]")):
            raise HTTPException(403, tr("Without a token, only this machine may send spans."))

    def _receive(self, body: bytes, kind: str, origin: str) -> None:
        """Keep the spans on the server's own thread, so that senders wait while it is busy."""
        try:
            self._keep(_spans_in(body, kind), origin)
        except (DecodeError, msgspec.DecodeError, ValueError, BadRecord, RecursionError):
            # The decoder's own words could quote the content, which is not masked yet.
            raise HTTPException(400, tr("This is not an OTLP export of spans.")) from None
        except SkillcovError as fault:  # one of the map's patterns took too long
            raise HTTPException(400, str(fault)) from None
        except (OSError, sqlite3.Error) as fault:
            sentence = tr("The spans could not be written ({problem}).", problem=fault)
            raise HTTPException(503, sentence) from None
        finally:
            self._last_heard = time.monotonic()


async def _body_of(request: Request, kind: str) -> bytes:
    packing = request.headers.get("content-encoding", "identity").lower()
    if kind not in (_PROTOBUF, _JSON) or packing not in ("gzip", "identity"):
        raise HTTPException(
            415, tr("Send application/x-protobuf or application/json, plain or with gzip.")
        )
    _check_size(int(request.headers.get("content-length", 0)))
    body = io.BytesIO()
    try:
        async for chunk in request.stream():
            body.write(chunk)
            _check_size(body.tell())
        body.seek(0)
        content = (gzip.GzipFile(fileobj=body) if packing == "gzip" else body).read(
            MAX_REQUEST_BYTES + 1
        )
    except (ClientDisconnect, gzip.BadGzipFile, EOFError, zlib.error):
        raise HTTPException(400, tr("The request is damaged or cut off.")) from None
    _check_size(len(content))
    return content


def _check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise HTTPException(
            413,
            tr(
                "The request is larger than the limit of {mb} MB. Lower "
                "OTEL_BSP_MAX_EXPORT_BATCH_SIZE.",
                mb=MAX_REQUEST_BYTES >> 20,
            ),
        )


def _spans_in(body: bytes, kind: str) -> list[Span]:
    if kind == _PROTOBUF:
        spans = spans_in_export(body)
    else:
        export = decode(body, Export)
        if export == Export() and decode(body):
            raise ValueError("it is some other JSON")
        spans = spans_of(export)
        for span in spans:  # JSON may spell an id in either case
            span.trace_id, span.span_id = span.trace_id.lower(), span.span_id.lower()
            span.parent_id = span.parent_id and span.parent_id.lower()
    ids = [f"{span.trace_id}{span.span_id}{span.parent_id or ''}" for span in spans]
    if not (_HEXADECIMAL.fullmatch("".join(ids)) and all(s.trace_id and s.span_id for s in spans)):
        raise ValueError("a span lacks proper ids")
    return spans


def _refusal(refusal: HTTPException, kind: str) -> Response:
    """Answer with a Status message in the request's own encoding, as OTLP asks."""
    if kind == _PROTOBUF:
        # This message of OTLP's has its text in the same field as google.rpc.Status.
        content = Status(message=refusal.detail).SerializeToString()
    else:
        kind, content = _JSON, msgspec.json.encode({"message": refusal.detail})
    return Response(content, refusal.status_code, refusal.headers, kind)


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
