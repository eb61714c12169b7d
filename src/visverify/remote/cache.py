"""The download cache, and the Remote that reads upstream hosts or a mirror URL through it.

A file is cached complete, or as *chunks*: the byte ranges that were read, of at most `CHUNK_SIZE` each.
Cached bytes are never requested again. Every cache file is published by an atomic rename, so jobs can share
the cache and be killed at any time.
"""

import re
import shutil
import threading
import uuid
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache, partial
from html import unescape
from pathlib import Path
from typing import BinaryIO, cast
from urllib.parse import quote, unquote

import msgspec
from msgspec import Struct

from visverify import files
from visverify.exceptions import UserError
from visverify.hashing import compute_digest
from visverify.parallel import memoize_function
from visverify.remote.base import (
    HUB_URL,
    SYNTHETIC_MARKER,
    ByteRange,
    NotFoundError,
    Remote,
    build_hub_url,
    get_mirror_path,
)
from visverify.remote.containers import RangeReader
from visverify.remote.http import (
    ByteProgress,
    Download,
    HttpClient,
    HubClient,
    ProgressCallback,
    get_endpoint_url,
)
from visverify.retry import TransientError

CHUNK_SIZE = 8 << 20  #: Larger needs fewer requests, but an interrupted transfer repeats more bytes.
TAIL_SIZE = 64 << 10  #: read on opening, since zip and parquet files keep their index at the end

_HTML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)", re.IGNORECASE)
_SHARD_LINK = re.compile(r"""href=["']?(?:[^"'>]*/)?([^"'/>]+\.parquet)["'\s>]""", re.IGNORECASE)


class _RepoFile(Struct):
    rfilename: str


class _RepoInfo(Struct):
    sha: str
    siblings: list[_RepoFile]


class HttpRemote(Remote):
    """Reads `mirror`, or the upstream hosts if it is None, with at most `connections` requests in flight."""

    def __init__(self, cache_directory: Path, mirror: str | None, connections: int) -> None:
        if mirror and not mirror.startswith(("http://", "https://")):
            scheme = mirror.partition("://")[0]
            raise UserError(f"config key `mirror`: expected a directory or an http(s) URL, got {scheme}://")
        self._cache_directory, self._mirror = cache_directory, mirror and mirror.rstrip("/")
        self._get_cached_file = memoize_function(self._create_cached_file)
        self._get_client: Callable[[type[HttpClient]], HttpClient] = memoize_function(
            lambda client_type: client_type()
        )
        self._connections = threading.Semaphore(connections)

    def get_location(self, url: str) -> str:
        request_url = get_endpoint_url(url) if self._is_hub_url(url) else self._get_request_url(url)
        return re.sub(r"(?<=://)[^/]*@", "", request_url)

    def get_fingerprint(self, url: str) -> str:
        return self.get_location(url)

    def get_local_path(self, url: str) -> Path:
        return self._get_cached_file(url).download_complete_file()

    def open(self, url: str) -> BinaryIO:
        cached_file = self._get_cached_file(url)
        size = cached_file.get_size()
        cached_file.prefetch_ranges([(max(0, size - TAIL_SIZE), size)])
        return cast(BinaryIO, RangeReader(cached_file))

    def prefetch_range(self, url: str, byte_range: ByteRange) -> None:
        self._get_cached_file(url).prefetch_ranges([byte_range])

    def list_shards(self, repo: str, revision: str | None) -> tuple[str | None, list[str]]:
        if self._mirror:
            return revision, _parse_listing(
                self.get_local_path(build_hub_url(repo, revision, "data/")).read_bytes()
            )
        url = f"{HUB_URL}/api/datasets/{repo}/revision/{quote(revision or 'main', safe='')}"
        with self.report_parse_errors(url):
            info = msgspec.json.decode(self.get_local_path(url).read_bytes(), type=_RepoInfo)
        paths = (file.rfilename for file in info.siblings)
        return info.sha, sorted(path for path in paths if re.fullmatch(r"data/[^/]+\.parquet", path))

    def invalidate_cache(self, url: str) -> None:
        self._get_cached_file(url).invalidate_cache()

    def is_synthetic(self) -> bool:
        if not self._mirror:
            return False
        url = f"{self._mirror}/{SYNTHETIC_MARKER}"
        not_found_marker = self._get_cached_file(url).path.with_suffix(".absent")
        try:
            return not not_found_marker.exists() and self.get_local_path(url).exists()
        except NotFoundError:
            files.write_file(not_found_marker, "")
            return False

    def _get_request_url(self, url: str) -> str:
        """Return the URL of the upstream `url` in the mirror, or `url` itself without a mirror."""
        path = get_mirror_path(url)  # It also rejects a `url` that is not http(s).
        return f"{self._mirror}/{path}" if self._mirror and not url.startswith(f"{self._mirror}/") else url

    def _is_hub_url(self, url: str) -> bool:
        return not self._mirror and url.startswith(f"{HUB_URL}/")

    def _create_cached_file(self, url: str) -> CachedFile:
        name = self.get_location(url)
        return CachedFile(self._cache_directory / compute_digest(name), name, partial(self._download_to, url))

    def _download_to(
        self, url: str, path: Path, byte_range: ByteRange | None, on_progress: ProgressCallback
    ) -> Download:
        client = self._get_client(HubClient if self._is_hub_url(url) else HttpClient)
        with self._connections, path.open("w+b") as file:
            return client.download_file(
                self._get_request_url(url),
                file,
                byte_range,
                name=self.get_location(url),
                validate=partial(_require_listing if url.endswith("/") else _reject_html, file),
                on_progress=on_progress,
            )


class CachedFile:
    """The cached bytes of one remote file: the complete file at `path`, or the chunks that were requested.

    `download_to(path, byte_range, on_progress)` transfers bytes, and `name` identifies the file in messages.
    """

    def __init__(
        self,
        path: Path,
        name: str,
        download_to: Callable[[Path, ByteRange | None, ProgressCallback], Download],
    ) -> None:
        self.path, self._name, self._download_to = path, name, download_to
        self._chunk_directory = path.with_suffix(".pieces")
        self._invalidation_marker = path.with_suffix(".spoilt")
        self._version_path = self._chunk_directory / "version"
        self._version: tuple[int, str] | None = None  # the size and ETag of the file that the chunks are from
        self._chunks: list[ByteRange] = []
        self._read_small_chunk = lru_cache(32)(lambda chunk: self._get_chunk_path(chunk).read_bytes())
        # A server that ignores `Range` answers the first request with the complete file: send only one.
        self._first_request_lock = threading.Lock()
        if self._invalidation_marker.exists():
            self.path.unlink(missing_ok=True)
            shutil.rmtree(self._chunk_directory, ignore_errors=True)
            self._invalidation_marker.unlink(missing_ok=True)

    def download_complete_file(self) -> Path:
        """Return `path`, after downloading the complete file unless it is there."""
        with self._first_request_lock:
            if not self.path.exists():
                with self._open_progress() as progress, files.replace_atomically(self.path) as temporary_path:
                    self._download_to(temporary_path, None, progress.record_bytes)
        return self.path

    def get_size(self) -> int:
        """Return the size of the complete file. If it is unknown, a request for one byte reveals it."""
        with self._first_request_lock:
            if not (self._version or self.path.exists() or self._load_version()):
                with self._open_progress() as progress:
                    self._download_chunk((0, 1), progress.record_bytes)
        return self._version[0] if self._version else self.path.stat().st_size

    def prefetch_ranges(self, byte_ranges: list[ByteRange]) -> None:
        """Download the chunks of `byte_ranges` that are not cached."""
        for start, requested_end in byte_ranges:
            end = min(requested_end, self.get_size())
            with self._open_progress() as progress:
                for chunk_start in range(start, end, CHUNK_SIZE):
                    chunk = chunk_start, min(chunk_start + CHUNK_SIZE, end)
                    if self._find_chunk(*chunk) or self.path.exists():
                        continue
                    on_progress = partial(_report_range_progress, progress, chunk_start - start, end - start)
                    if self._get_chunk_path(chunk).exists() or self._download_chunk(chunk, on_progress):
                        self._chunks.append(chunk)

    def read_range(self, start: int, end: int) -> bytes:
        """Return the bytes from `start` to `end`, or to the end of the chunk that contains `start`."""
        if not (chunk := self._find_chunk(start, start + 1)):
            self.prefetch_ranges([(start, end)])
            chunk = self._find_chunk(start, start + 1)
        offset = chunk[0] if chunk else 0
        if chunk and chunk[1] - offset <= TAIL_SIZE:  # zipfile makes several small reads for each member.
            return self._read_small_chunk(chunk)[start - offset : end - offset]
        with (self._get_chunk_path(chunk) if chunk else self.path).open("rb") as file:
            file.seek(start - offset)
            return file.read(end - start)

    def invalidate_cache(self) -> None:
        """Mark the cached bytes for deletion by the next run. Other threads may still be reading them."""
        files.write_file(self._invalidation_marker, "")

    def _open_progress(self) -> closing[ByteProgress]:
        return closing(ByteProgress(self._name.rpartition("/")[2]))

    def _find_chunk(self, start: int, end: int) -> ByteRange | None:
        """Return a cached chunk that contains the bytes from `start` to `end`, or None."""
        return next((chunk for chunk in self._chunks if chunk[0] <= start and end <= chunk[1]), None)

    def _get_chunk_path(self, chunk: ByteRange) -> Path:
        return self._chunk_directory / f"{chunk[0]}-{chunk[1]}"

    def _download_chunk(self, chunk: ByteRange, on_progress: ProgressCallback) -> bool:
        """Cache `chunk` and return True, or return False if the server sent the complete file instead."""
        self._chunk_directory.mkdir(parents=True, exist_ok=True)
        temporary_path = self._chunk_directory / f".{uuid.uuid4().hex}.part"
        try:
            download = self._download_to(temporary_path, chunk, on_progress)
            self._check_version(download)
            temporary_path.replace(self._get_chunk_path(chunk) if download.is_partial else self.path)
        finally:
            temporary_path.unlink(missing_ok=True)
        return download.is_partial

    def _check_version(self, download: Download) -> None:
        """Raise UserError if `download` is of another version of the file than the cached chunks."""
        if not self._load_version():
            files.save_record(self._version_path, (download.file_size, download.version))
        size, version = self._load_version() or (0, "")
        if download.file_size != size or (download.version and version and download.version != version):
            self.invalidate_cache()
            raise UserError(f"{self._name}: it has changed since part of it was read. Run again")

    def _load_version(self) -> tuple[int, str] | None:
        """Return the size and ETag that were saved with the first chunk, or None if there is no chunk."""
        if not self._version and self._version_path.exists():
            self._version = files.load_record(self._version_path, tuple[int, str])
        return self._version


def _report_range_progress(
    progress: ByteProgress, chunk_offset: int, range_size: int, byte_count: int, _chunk_size: int | None
) -> None:
    """Record `byte_count` bytes of the chunk at `chunk_offset` as progress through `range_size` bytes."""
    progress.record_bytes(chunk_offset + byte_count, range_size)


def _reject_html(file: BinaryIO, download: Download) -> None:
    """Raise TransientError if `file` holds an HTML page, as proxies and overloaded servers send with 200."""
    file.seek(0)
    if not download.is_partial and (
        "text/html" in download.content_type or _HTML_START.match(file.read(256))
    ):
        raise TransientError("the server sent an HTML page instead of the file")


def _require_listing(file: BinaryIO, _download: Download) -> None:
    """Raise TransientError unless `file` holds a directory listing that links to a parquet file."""
    file.seek(0)
    if not _parse_listing(file.read()):
        raise TransientError("the directory listing has no parquet file")


def _parse_listing(page: bytes) -> list[str]:
    """Return the sorted paths of the parquet files that `page`, the HTML listing of `data/`, links to."""
    links = _SHARD_LINK.findall(page.decode(errors="replace"))
    return sorted({f"data/{unquote(unescape(link))}" for link in links})
