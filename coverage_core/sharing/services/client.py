"""Asks a service for JSON: patiently where waiting can help, and without ever showing a key."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from json import loads
from time import monotonic, sleep
from typing import Any, TypeVar

import httpx
import msgspec
import tenacity

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

Shape = TypeVar("Shape")
Item = TypeVar("Item")

TRIES = 5
TRIES_IN_SILENCE = 2
SILENCE = 30.0  # seconds without a byte
LONGEST_ANSWER = 300.0  # seconds for a whole page, which ends a server that only drips
LONGEST_WAIT = 120.0  # seconds that a Retry-After may ask for
_LARGEST_PAGE = 512 * 2**20
_PASSING = (408, 429, 500, 502, 503, 504)
_backoff = tenacity.wait_exponential(multiplier=0.5) + tenacity.wait_random(0, 0.25)


class ServiceError(SkillcovError):
    """A request failed. `wait` is None if trying again cannot help."""

    def __init__(
        self, problem: str, status: int = 0, body: bytes = b"", wait: float | None = None
    ) -> None:
        super().__init__(problem)
        self.status, self.body, self.wait = status, body, wait


def variable(*names: str) -> str:
    """Return the first of some environment variables that is set, or an empty text."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


class ServiceClient:
    """One service's address and keys. The two `_variable` texts tell users what to check.

    No redirect is followed, so the keys go to the address that the user gave and nowhere else.
    """

    def __init__(
        self,
        address: str,
        address_variable: str,
        key_variables: str,
        headers: Mapping[str, str] | None = None,
        login: tuple[str, str] | None = None,
    ) -> None:
        self._address_variable, self._key_variables = address_variable, key_variables
        if not (url := _web_address(address)):
            raise SkillcovError(
                tr(
                    "Set {variable} to the server's address, starting with https:// or http://.",
                    variable=address_variable,
                )
            )
        # Otherwise the library would refuse it, in words that quote the key.
        if not all(t.isascii() and t.isprintable() for h in (headers or {}).items() for t in h):
            raise SkillcovError(
                tr("A key has characters that no key has. Check {keys}.", keys=key_variables)
            )
        self.address = _shown(url)
        login = login or ((url.username, url.password) if url.userinfo else None)
        self._http = httpx.Client(
            base_url=self.address, headers=headers, auth=login, timeout=SILENCE
        )

    def close(self) -> None:
        self._http.close()

    def ask(self, path: str, shape: type[Shape], body: object = None, **query: Any) -> Shape:
        """GET a path, or POST a search to it. Parameters that are None are left out."""
        query = {name: value for name, value in query.items() if value is not None}
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            wait=_pause,
            stop=_has_tried_enough,
            sleep=sleep,
            reraise=True,
        )
        content = retrying(self._once, path, query, body)
        try:
            return msgspec.convert(loads(content), shape, strict=False)
        except (ValueError, RecursionError, msgspec.ValidationError):
            raise self.not_the_api() from None

    def pages(self, page: Callable[[str | None], tuple[list[Item], str | None]]) -> Iterator[Item]:
        """Yield the items of every page. Only a missing cursor ends them: a page may be empty."""
        cursor: str | None = None
        seen = set()
        while True:
            items, cursor = page(cursor)
            yield from items
            if not cursor:
                return
            if cursor in seen:
                raise ServiceError(tr("{address} sends the same page again.", address=self.address))
            seen.add(cursor)

    def not_the_api(self) -> ServiceError:
        """Return the error for an answer of another shape, such as a proxy's sign-in page."""
        return ServiceError(
            tr(
                "The answer from {address} is not what this service's API sends. Check {variable}.",
                address=self.address,
                variable=self._address_variable,
            )
        )

    def _once(self, path: str, query: Mapping[str, Any], body: object) -> bytes:
        deadline, content = monotonic() + LONGEST_ANSWER, bytearray()
        method = "GET" if body is None else "POST"
        try:
            with self._http.stream(method, path, params=query, json=body) as response:
                for chunk in response.iter_bytes():
                    content += chunk
                    if monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                    if len(content) > _LARGEST_PAGE:
                        raise self.not_the_api()
        except httpx.TimeoutException:
            problem = tr("{address} did not answer in time.", address=self.address)
            raise ServiceError(problem, 408, wait=0) from None
        except httpx.ConnectError as error:
            problem = tr(
                "Cannot connect to {address} ({detail}). Check {variable}.",
                address=self.address,
                detail=error,
                variable=self._address_variable,
            )
            raise ServiceError(problem, wait=0) from None
        except httpx.HTTPError:
            problem = tr("The connection to {address} broke off.", address=self.address)
            raise ServiceError(problem, wait=0) from None
        if response.is_success:
            return bytes(content)
        status = response.status_code
        wait = _retry_after(response) if status in _PASSING else None
        raise ServiceError(self._problem(response), status, bytes(content), wait)

    def _problem(self, response: httpx.Response) -> str:
        """Explain a status. The server's own words are left out, as they may quote a key."""
        address, status = self.address, response.status_code
        if status in (401, 403):
            return tr(
                "{address} refused the key (HTTP {status}). Check {keys}.",
                address=address,
                status=status,
                keys=self._key_variables,
            )
        if status == 429:
            return tr(
                "{address} limits the rate of requests (HTTP 429). Pull again later.",
                address=address,
            )
        if response.next_request:
            return tr(
                "{address} redirects to {other}, and keys are not sent on. If that is your "
                "server, put its address in {variable}.",
                address=address,
                other=_shown(response.next_request.url.copy_with(path="")),
                variable=self._address_variable,
            )
        return tr(
            "{address} answered HTTP {status} for {path}.",
            address=address,
            status=status,
            path=response.url.path,
        )


def _web_address(address: str) -> httpx.URL | None:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(address)
        # A password with a slash in it would be taken for a part of the path, and be shown.
        if url.scheme in ("http", "https") and url.host and "@" not in url.path + url.fragment:
            return url
    return None


def _shown(url: httpx.URL) -> str:
    return str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")


def _retry_after(response: httpx.Response) -> float:
    """Read the header, which holds either seconds or a date."""
    value = response.headers.get("Retry-After", "0")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return 0


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, ServiceError) and error.wait is not None and error.wait <= LONGEST_WAIT


def _error_of(state: tenacity.RetryCallState) -> ServiceError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ServiceError)
    return error


def _pause(state: tenacity.RetryCallState) -> float:
    return max(_error_of(state).wait or 0, _backoff(state))


def _has_tried_enough(state: tenacity.RetryCallState) -> bool:
    return state.attempt_number >= (TRIES_IN_SILENCE if _error_of(state).status == 408 else TRIES)
