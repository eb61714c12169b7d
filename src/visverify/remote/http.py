"""HTTP clients that retry a download until it is complete: one for any host, and one for the Hub."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO, NamedTuple

import httpx2
from huggingface_hub import constants, get_token
from huggingface_hub.utils import parse_ratelimit_headers
from tqdm import tqdm

from visverify.exceptions import UserError
from visverify.remote.base import HUB_URL, ByteRange, NotFoundError
from visverify.retry import TransientError, WaitLogger, call_with_retries, is_retryable, parse_retry_after

MAX_ATTEMPTS = 10
INITIAL_WAIT_S = 0.1  #: Short, since most failures affect one request. Ten attempts then span about 50 s.
TIMEOUT_S = 20.0  #: for one connect or read. Longer tolerates slower servers, but delays retrying a stall.
PROGRESS_DELAY_S = 2.0  #: Shorter shows a bar sooner, but also for ordinary images.
#: Failures in a row after which a signed URL counts as expired. With 1, every transient error of the storage
#: host would cost a rate-limited request.
FAILURES_PER_SIGNED_URL = 2


class Download(NamedTuple):
    """What a complete response says about the remote file."""

    file_size: int  #: of the complete file, also in response to a range request
    version: str  #: its ETag or modification date, if the server sends one
    is_partial: bool  #: False if no range was requested, or if the server ignored it
    content_type: str


class ByteProgress:
    """A progress bar in bytes that appears once a download is slow. One is visible at a time."""

    _display_lock = threading.Lock()

    def __init__(self, description: str) -> None:
        self._description, self._start_time = description, time.monotonic()
        self._bar: tqdm | None = None

    def record_bytes(self, byte_count: int, total: int | None) -> None:
        """Record that `byte_count` of `total` bytes have arrived. The count falls when a retry starts."""
        if self._bar is not None:
            self._bar.update(byte_count - self._bar.n)
        elif time.monotonic() - self._start_time >= PROGRESS_DELAY_S and self._display_lock.acquire(False):
            # A log file gets a line for each refresh, so it is refreshed rarely.
            delay_s, interval_s = (0, 0.2) if sys.stderr.isatty() else (4 * PROGRESS_DELAY_S, 10)
            self._bar = tqdm(
                desc=self._description,
                total=total,
                initial=byte_count,
                unit="B",
                unit_scale=True,
                leave=False,
                delay=delay_s,
                mininterval=interval_s,
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._display_lock.release()


type ProgressCallback = Callable[[int, int | None], None]  #: takes the bytes received and expected


class HttpClient:
    """A thread-safe client that honours the proxy environment variables."""

    def __init__(self) -> None:
        # httpx2 drops `Authorization` on a redirect to another host or port.
        self._session = httpx2.Client(
            headers={"User-Agent": "visverify", "Accept-Encoding": "identity"},
            follow_redirects=True,
            timeout=TIMEOUT_S,
            limits=httpx2.Limits(max_connections=None),  # Callers limit their own concurrency.
        )
        self._wait_logger = WaitLogger()

    def download_file(
        self,
        url: str,
        file: BinaryIO,
        byte_range: ByteRange | None,
        *,
        name: str,
        validate: Callable[[Download], None],
        on_progress: ProgressCallback = lambda byte_count, total: None,
    ) -> Download:
        """Replace the content of `file` with `byte_range` of `url`, or with all of it, and return metadata.

        `validate` may raise TransientError to reject a complete response. A permanent failure raises a
        UserError that starts with `name`.
        """

        def attempt_download() -> Download:
            try:
                with self._open_response(url, byte_range) as response:
                    download = _read_response(response, file, byte_range, on_progress)
            except httpx2.RequestError as error:
                raise TransientError(str(error) or type(error).__name__) from error
            validate(download)
            return download

        try:
            return retry_request(attempt_download, name, self._wait_logger)
        except httpx2.InvalidURL as error:
            raise UserError(f"{name}: {error}") from error
        except _StatusError as error:
            error_type = NotFoundError if error.status_code in (404, 410) else UserError
            raise error_type(f"{name}: {error}") from error

    @contextmanager
    def _open_response(self, url: str, byte_range: ByteRange | None) -> Iterator[httpx2.Response]:
        """Yield the successful response to one GET request, with its body unread."""
        with self._session.stream("GET", url, headers=self._build_headers(byte_range)) as response:
            self._check_status(response, url)
            yield response

    def _build_headers(self, byte_range: ByteRange | None) -> dict[str, str]:
        return _build_range_header(byte_range)

    def _check_status(self, response: httpx2.Response, url: str) -> None:
        """Raise TransientError or _StatusError unless `response`, to a request for `url`, is a success."""
        if response.url.netloc != httpx2.URL(url).netloc and response.status_code == 403:
            raise _build_storage_error(response)  # The next attempt gets a new redirect.
        if is_retryable(response.status_code):
            raise TransientError(self._describe_status(response), parse_requested_wait(response.headers))
        if response.is_error:
            raise _StatusError(self._describe_status(response), response.status_code)

    def _describe_status(self, response: httpx2.Response) -> str:
        return _format_status(response)


@dataclass
class _Resolution:
    """The result of one file's `/resolve/` request. `signed_url` grants access, so it stays in memory."""

    is_valid: bool = False
    signed_url: httpx2.URL | None = field(default=None, repr=False)  #: None if the Hub sends the bytes itself
    failure_count: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class HubClient(HttpClient):
    """A client for `huggingface.co` URLs, which it sends to `HF_ENDPOINT` with the user's token.

    The Hub rate-limits `/resolve/` requests, and redirects them to a signed URL on a storage host. This
    client resolves each file once, and sends all of its range requests to the signed URL.
    """

    def __init__(self) -> None:
        super().__init__()
        self._token = None if constants.HF_HUB_DISABLE_IMPLICIT_TOKEN else get_token()
        self._resolutions: dict[str, _Resolution] = {}

    @contextmanager
    def _open_response(self, url: str, byte_range: ByteRange | None) -> Iterator[httpx2.Response]:
        url = get_endpoint_url(url)
        signed_url = self._get_signed_url(url) if byte_range else None
        if signed_url is None:
            with super()._open_response(url, byte_range) as response:
                yield response
            return
        is_success = False
        try:
            with self._session.stream("GET", signed_url, headers=_build_range_header(byte_range)) as response:
                if response.is_error:  # Storage hosts differ in the status that they use for an expired URL.
                    raise _build_storage_error(response)
                is_success = True
                yield response
        finally:
            self._record_result(url, signed_url, is_success)

    def _get_signed_url(self, url: str) -> httpx2.URL | None:
        """Return the signed URL of `url`, resolving it only if no valid one is known."""
        resolution = self._resolutions.setdefault(url, _Resolution())
        with resolution.lock:
            if not resolution.is_valid:
                resolution.signed_url = self._resolve_url(url)
                resolution.is_valid, resolution.failure_count = True, 0
            return resolution.signed_url

    def _record_result(self, url: str, signed_url: httpx2.URL, is_success: bool) -> None:
        """Count a request to `signed_url`, and invalidate it after too many failures in a row."""
        resolution = self._resolutions[url]
        with resolution.lock:
            if resolution.signed_url == signed_url:  # Otherwise another thread has replaced it already.
                resolution.failure_count = 0 if is_success else resolution.failure_count + 1
                resolution.is_valid = resolution.failure_count < FAILURES_PER_SIGNED_URL

    def _resolve_url(self, url: str) -> httpx2.URL | None:
        """Return the signed URL that `url` redirects to, or None if the Hub sends the bytes itself.

        The request has no `Range`, since the Hub may sign the URL for that range alone.
        """
        request = self._session.build_request("HEAD", url, headers=self._build_headers(None))
        for _ in range(self._session.max_redirects):
            response = self._session.send(request, follow_redirects=False)
            self._check_status(response, url)
            if not response.next_request:
                return None
            if _is_storage_redirect(response, response.next_request.url):
                return response.next_request.url
            request = response.next_request
        raise httpx2.TooManyRedirects("too many redirects")

    def _build_headers(self, byte_range: ByteRange | None) -> dict[str, str]:
        authorization = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        return _build_range_header(byte_range) | authorization

    def _describe_status(self, response: httpx2.Response) -> str:
        if response.status_code == 429:
            return describe_rate_limit(response)
        if response.status_code in (401, 403):
            remedy = "check that HF_TOKEN is valid and" if self._token else "set HF_TOKEN to a token that"
            return f"{_format_status(response)}; {remedy} has access to this dataset"
        return _format_status(response)


def retry_request[T](request: Callable[[], T], name: str, wait_logger: WaitLogger) -> T:
    """Return `request()`, retrying on TransientError. The final error becomes a UserError about `name`."""
    try:
        return call_with_retries(request, MAX_ATTEMPTS, INITIAL_WAIT_S, partial(wait_logger.log_wait, name))
    except TransientError as error:
        raise UserError(
            f"{name}: {error}. Stopped after {MAX_ATTEMPTS} attempts; run again to resume"
        ) from error


def get_endpoint_url(url: str) -> str:
    """Return the `huggingface.co` URL `url` with `HF_ENDPOINT` in place of its origin."""
    return constants.ENDPOINT + url.removeprefix(HUB_URL)


def describe_rate_limit(response: httpx2.Response) -> str:
    """Return the cause of the Hub's 429 `response`, and the remedy."""
    if "Authorization" in response.request.headers:
        return "the Hub's rate limit for the account of HF_TOKEN is reached (HTTP 429)"
    return "the Hub's rate limit is reached (HTTP 429); set HF_TOKEN or run `hf auth login` to raise it"


def parse_requested_wait(headers: httpx2.Headers) -> float | None:
    """Return the seconds to wait according to `Retry-After` or the Hub's `RateLimit` header, or None."""
    if (seconds := parse_retry_after(headers)) is not None:
        return seconds
    rate_limit = parse_ratelimit_headers(headers)
    # The header has whole seconds, so the window may end up to one second later.
    return rate_limit.reset_in_seconds + 1 if rate_limit and not rate_limit.remaining else None


class _StatusError(Exception):
    """A permanent HTTP error. Unlike httpx2.HTTPStatusError, it omits the URL, which may be signed."""

    def __init__(self, message: str, status_code: int) -> None:
        super().__init__(message)
        self.status_code = status_code


def _is_storage_redirect(response: httpx2.Response, target: httpx2.URL) -> bool:
    """Return whether `target` serves the file's bytes, unlike the new `/resolve/` URL of a moved repo."""
    if constants.HUGGINGFACE_HEADER_X_LINKED_ETAG in response.headers:
        return True
    return target.netloc != response.url.netloc and "/resolve/" not in target.path


def _build_range_header(byte_range: ByteRange | None) -> dict[str, str]:
    return {"Range": f"bytes={byte_range[0]}-{byte_range[1] - 1}"} if byte_range else {}


def _build_storage_error(response: httpx2.Response) -> TransientError:
    message = f"{_format_status(response)} from the redirect target {response.url.netloc.decode()}"
    return TransientError(message, parse_retry_after(response.headers))


def _format_status(response: httpx2.Response) -> str:
    return f"HTTP {response.status_code} {response.reason_phrase}".rstrip()


def _read_response(
    response: httpx2.Response, file: BinaryIO, byte_range: ByteRange | None, on_progress: ProgressCallback
) -> Download:
    """Write the body of `response` to `file`. Raise TransientError unless it is complete and as requested."""
    headers = response.headers
    if response.status_code not in (200, 206):
        raise TransientError(_format_status(response))
    expected_size = int(headers["Content-Length"]) if "Content-Length" in headers else None
    file.seek(0)
    file.truncate()
    for block in response.iter_bytes():
        file.write(block)
        on_progress(file.tell(), expected_size)
    is_partial = response.status_code == 206
    if not is_partial and expected_size is None and "Transfer-Encoding" not in headers:
        raise TransientError("the response has no Content-Length, so it may be truncated")
    file_size = _check_content_range(headers, byte_range, file.tell()) if is_partial else file.tell()
    version = headers.get("ETag", "").removeprefix("W/") or headers.get("Last-Modified", "")
    return Download(file_size, version, is_partial, headers.get("Content-Type", ""))


def _check_content_range(headers: httpx2.Headers, byte_range: ByteRange | None, body_size: int) -> int:
    """Return the size of the complete file. Raise TransientError unless the body is `byte_range` of it."""
    content_range = headers.get("Content-Range", "")
    if byte_range and (match := re.fullmatch(r"bytes (\d+)-\d+/(\d+)", content_range)):
        start, file_size = int(match[1]), int(match[2])
        if (start, start + body_size) == (byte_range[0], min(byte_range[1], file_size)):
            return file_size
    raise TransientError(f"got {body_size} bytes with Content-Range {content_range!r} for range {byte_range}")
