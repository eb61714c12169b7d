"""Download the sampled images of one source, and check that they decode.

An image is stored in one of two ways. A mask that must be downloaded with it is `Deferred`, with a key:

- If `Photo.row` is 0 or more, the image is in the `image` column of a Hub dataset's parquet file, and the key
  names the mask's column. The images of one row group are fetched together, as a batch.
- Otherwise the image is the file at `Photo.url`, and the key is `<URL of a zip>#<member>`.

An image's *outcome* is its `AnnotatedImage`, or the reason why it is unusable. Outcomes are cached.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import cache, partial
from pathlib import Path

from visverify import files
from visverify.config import SamplingSettings
from visverify.exceptions import UserError
from visverify.hashing import compute_digest
from visverify.parallel import memoize_function, thread_map
from visverify.records import Deferred, Dropped, FetchedImages, Index, Photo, Provenance
from visverify.remote import LocalMirror, NotFoundError, connect
from visverify.remote.base import build_hub_url, report_disk_full
from visverify.remote.containers import RemoteParquet, RemoteZip
from visverify.sources.outcomes import Outcome, OutcomeCache

#: The share of a public source's images that may be missing or undecodable. Higher tolerates more link rot,
#: but also a broken mirror.
MAX_FAILURE_RATE = 0.1

type PhotosByKey = dict[str, Photo]  #: by the cache key of each image's outcome


def fetch_images(settings: SamplingSettings, source: str, sample: Index, cores: int = 1) -> FetchedImages:
    """Return the usable images of `sample` with their annotations, in order, and the counts of the rest."""
    with report_disk_full(settings.cache), ExitStack() as open_files:
        outcomes = _Fetcher(settings, source, sample.provenance, open_files, cores).fetch_outcomes(
            sample.photos
        )
    dropped = Dropped()
    for outcome in outcomes:
        dropped.add(outcome.dropped)
    return FetchedImages(
        [outcome.annotated_image for outcome in outcomes if outcome.annotated_image], dropped
    )


class _Fetcher:
    """Fetches the images of `source`: downloads in many threads, and decodes in at most `cores` at a time.

    The zip files that it opens are added to `open_files`, which closes them.
    """

    def __init__(
        self,
        settings: SamplingSettings,
        source: str,
        provenance: Provenance,
        open_files: ExitStack,
        cores: int,
    ) -> None:
        self.settings, self.source, self.provenance = settings, source, provenance
        #: None for an export, whose images have absolute paths.
        self.source_settings = settings.sources.get(source)
        self.remote = (
            connect(settings.mirror, Path(settings.cache), settings.connections)
            if self.source_settings
            else LocalMirror(Path())
        )
        self.outcome_cache = OutcomeCache(Path(settings.cache, "scenes"), settings.max_side)
        # With twice as many threads as connections, the connections stay busy while threads wait to decode.
        self.thread_count = cores if isinstance(self.remote, LocalMirror) else 2 * settings.connections
        self.decode_semaphore = threading.Semaphore(cores)  # It also bounds the row groups in memory.
        self.get_fingerprint = cache(self.remote.get_fingerprint)
        self.open_zip: Callable[[str], RemoteZip] = memoize_function(
            lambda url: open_files.enter_context(closing(RemoteZip(self.remote, url)))
        )
        self.open_parquet = memoize_function(partial(RemoteParquet, self.remote))

    def fetch_outcomes(self, photos: list[Photo]) -> list[Outcome]:
        """Return the outcome of each of `photos`, fetching only those that are not cached."""
        keys = [self.outcome_cache.compute_key(photo, self._fingerprint_files(photo)) for photo in photos]
        photos_by_key = dict(zip(keys, photos, strict=True))
        outcomes = {key: outcome for key in keys if (outcome := self.outcome_cache.load_outcome(key))}
        batches: dict[tuple[str, int], PhotosByKey] = defaultdict(dict)
        for key, photo in photos_by_key.items():
            if key not in outcomes:
                batches[photo.url, photo.row_group][key] = photo
        description = f"fetching {self.source}"
        for fetched in thread_map(self._fetch_batch, list(batches.values()), self.thread_count, description):
            outcomes.update(fetched)

        failed_keys = [key for key in photos_by_key if not outcomes[key].annotated_image]
        self._check_failure_rate([(photos_by_key[key], outcomes[key]) for key in failed_keys], len(photos))
        for key in failed_keys:  # Saved after the check, so that a run that fails it requests them again.
            self.outcome_cache.save_outcome(key, outcomes[key])
        return [outcomes[key] for key in keys]

    def _check_failure_rate(self, failures: list[tuple[Photo, Outcome]], requested_count: int) -> None:
        """Raise UserError if `failures` exceed MAX_FAILURE_RATE of `requested_count` in a public source.

        Their cached bytes are invalidated first, so that the next run downloads them again.
        """
        if not self.source_settings or len(failures) <= MAX_FAILURE_RATE * requested_count:
            return
        for photo, _ in failures:
            self.remote.invalidate_cache(self._get_url(photo))
        photo, outcome = failures[0]
        location = self.remote.get_location(self._get_url(photo))
        raise UserError(
            f"source `{self.source}`: {len(failures)} of {requested_count} requested images are unusable, "
            f"over {MAX_FAILURE_RATE:.0%}. The first is {location}: {', '.join(outcome.dropped.photos)}. "
            f"Check `mirror` and `sources.{self.source}`, and run again"
        )

    def _get_url(self, photo: Photo) -> str:
        """Return the URL of the file that holds the bytes of `photo`."""
        if photo.row >= 0 and self.source_settings and self.source_settings.repo:
            return build_hub_url(self.source_settings.repo, self.provenance.revision, photo.url)
        return photo.url

    def _fingerprint_files(self, photo: Photo) -> list[str]:
        """Return the fingerprints of the files that `photo` and its masks are read from."""
        if photo.row >= 0:
            return [self.get_fingerprint(self._get_url(photo)), self.provenance.sha256[photo.url]]
        zip_urls = [key.partition("#")[0] for key in _list_mask_keys(photo)]
        return [self.get_fingerprint(url) for url in (photo.url, *zip_urls)]

    def _fetch_batch(self, batch: PhotosByKey) -> dict[str, Outcome]:
        """Return the outcomes of `batch`, whose images share a file or row group, and cache successes."""
        if next(iter(batch.values())).row >= 0:
            outcomes = self._fetch_row_group(batch)
        else:
            outcomes = {key: self._fetch_file(photo) for key, photo in batch.items()}
        for key, outcome in outcomes.items():
            if outcome.annotated_image:
                self.outcome_cache.save_outcome(key, outcome)
        return outcomes

    def _fetch_file(self, photo: Photo) -> Outcome:
        """Return the outcome of `photo`, whose image is a file and whose masks are zip members."""
        try:
            path = self.remote.get_local_path(photo.url)
        except NotFoundError:
            return Outcome.from_failure("file is missing")
        masks = {}
        for key in _list_mask_keys(photo):
            url, _, member = key.partition("#")
            archive = self.open_zip(url)
            masks[key] = archive.read(member) if member in archive.names else b""
        with self.decode_semaphore:
            return self._decode_image(photo, path.read_bytes(), path, masks)

    def _fetch_row_group(self, batch: PhotosByKey) -> dict[str, Outcome]:
        """Return the outcomes of `batch`, which is in one row group, and save each image as a cache file."""
        first_photo = next(iter(batch.values()))
        shard = self.open_parquet(self._get_url(first_photo))
        # The images of a changed file would get other rows' labels.
        if shard.sha256 != self.provenance.sha256[first_photo.url]:
            raise UserError(
                f"{self.remote.get_location(shard.url)}: it has changed since it was indexed. "
                "Delete `.visverify-work` in the results directory and run again"
            )
        names = sorted({"image", *(key for photo in batch.values() for key in _list_mask_keys(photo))})
        columns = [f"{name}.bytes" for name in names]
        shard.prefetch_columns(first_photo.row_group, columns)
        outcomes = {}
        with self.decode_semaphore:
            table = shard.read(first_photo.row_group, columns)
            for key, photo in batch.items():
                cells = {name: table[name][photo.row].as_py() for name in names}
                data = {name: (cell and cell["bytes"]) or b"" for name, cell in cells.items()}
                file_name = compute_digest(self._fingerprint_files(photo), photo.row_group, photo.row)
                path = Path(self.settings.cache, "photos", file_name)
                files.write_file(path, data["image"])
                outcomes[key] = self._decode_image(photo, data["image"], path, data)
        return outcomes

    def _decode_image(self, photo: Photo, data: bytes, path: Path, masks: Mapping[str, bytes]) -> Outcome:
        """Return the outcome of `photo`, whose encoded image `data` is stored at `path`."""
        from visverify.images import UnreadableImageError  # A warm cache needs neither numpy nor OpenCV.
        from visverify.sources.rescaling import create_annotated_image

        dropped = Dropped()
        try:
            annotated_image = create_annotated_image(
                photo, data, path, self.settings.max_side, dropped, masks
            )
        except UnreadableImageError as error:
            return Outcome.from_failure(str(error))
        return Outcome(annotated_image, dropped)


def _list_mask_keys(photo: Photo) -> list[str]:
    """Return the keys of the `Deferred` masks of `photo`."""
    return [annotation.mask.key for annotation in photo.annotations if isinstance(annotation.mask, Deferred)]
