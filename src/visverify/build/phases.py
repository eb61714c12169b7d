"""The directory and the parameters of each phase of a build.

A phase writes under a fingerprint of all that decides its output: its settings, the user's files, and the
fingerprint of the phase before it. So an intermediate file that exists is current, whatever the working
directory, and whatever Snakemake's own metadata says.
"""

import filecmp
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from visverify import remote
from visverify.build.fingerprints import SHIPPED_CLASS_TABLES, digest_contents, digest_listing, digest_package
from visverify.config import (
    ClassSettings,
    DatasetSettings,
    IndexSettings,
    SamplingSettings,
    Settings,
)
from visverify.exceptions import UserError
from visverify.export_settings import ExportSettings, find_export_root
from visverify.files import check_output_directory
from visverify.hashing import compute_digest
from visverify.manifest import MANIFEST, Manifest, compute_shard_digest
from visverify.remote.base import HUB_URL
from visverify.results import ResultPaths

_IGNORED_CLASS_TABLE = (
    "classes.csv in the results directory has been edited, but the config does not list it, so this build "
    "did not use it. Add its path to `classes`, or delete it to get a new one."
)


class Phase(NamedTuple):
    directory: Path
    settings: dict[str, Any]  #: the `params` of the phase's rules
    user_files: list[str]  #: the files that `settings` name, for the rules' `input`


class Phases:
    """The phases of the build that `settings` describe. Constructing it writes nothing."""

    def __init__(self, settings: Settings, parent_digest: str | None) -> None:
        self.results = ResultPaths(Path(settings.results))
        check_output_paths(settings)
        self._settings = settings
        self._code_digest = digest_package()

        self.index = {name: self._define_index_phase(name) for name in settings.source_names}
        self.classes = self._define_phase(
            "classes",
            settings.extract_phase(ClassSettings),
            [phase.directory.name for phase in self.index.values()],
            [*map(str, SHIPPED_CLASS_TABLES), *settings.classes],
        )
        self.parent_directory = (
            self.results.work / "parent" / compute_digest(self._code_digest, settings.extend, parent_digest)
        )
        self.source_warnings = self.classes.directory / "warnings.msgpack"
        image_urls = {source.photos for source in settings.sources.values() if source and source.photos}
        self.images = self._define_phase(
            "images",
            settings.extract_phase(SamplingSettings),
            [self.classes.directory.name, parent_digest, *map(self._digest_mirror_path, sorted(image_urls))],
        )
        self.dataset = self._define_phase(
            "dataset",
            settings.extract_phase(DatasetSettings),
            [self.images.directory.name],
            [*settings.error_types, *([settings.font] if settings.font else [])],
        )
        is_ignored = self.results.is_class_table_edited() and not _is_class_table_listed(settings)
        self.warnings = [_IGNORED_CLASS_TABLE] if is_ignored else []
        self.report_directory = (
            self.results.work / "report" / compute_digest(self.dataset.directory.name, self.warnings)
        )

        self.installed_manifest = self.report_directory / "installed_manifest.json"

    def list_directories(self) -> list[Path]:
        phases = [*self.index.values(), self.classes, self.images, self.dataset]
        return [*(phase.directory for phase in phases), self.parent_directory, self.report_directory]

    def get_cache_marker(self, source: str) -> Path:
        """Return the path of a file that stands for the images of `source` in the cache."""
        return Path(self._settings.cache, "markers", compute_digest(self._settings.results), source)

    def list_local_roots(self, name: str) -> list[str]:
        """Return the directories that the source `name` is read from, or nothing if it is downloaded."""
        export = self._settings.exports.get(name)
        roots = _list_export_roots(export) if export else [self._settings.mirror_directory]
        return _list_declarable(dict.fromkeys(str(root) for root in roots if root))

    def list_parent_roots(self) -> list[str]:
        """Return the directory that `extend` names, or nothing if it names a Hub dataset."""
        parent = self._settings.extend
        return _list_declarable([parent] if parent and Path(parent).is_dir() else [])

    def get_download_priority(self, name: str) -> int:
        """Return a higher number for a source that makes more requests, so that it starts first."""
        source = self._settings.sources.get(name)
        return len(source.files) + bool(source.subsets) * 2 if source else 0

    def _define_phase(
        self,
        name: str,
        settings: IndexSettings,
        dependencies: Sequence[object],
        user_files: Sequence[str] = (),
    ) -> Phase:
        values = msgspec.to_builtins(settings)
        del values["connections"]  # It changes no output, so rules pass it as a resource.
        fingerprint = compute_digest(self._code_digest, values, dependencies, digest_contents(user_files))
        return Phase(self.results.work / name / fingerprint, values, _list_declarable(user_files))

    def _define_index_phase(self, name: str) -> Phase:
        settings = self._settings.extract_phase(IndexSettings)
        source, export = settings.sources.get(name), settings.exports.get(name)
        settings.sources, settings.exports = (
            ({name: source} if source else {}),
            ({name: export} if export else {}),
        )
        if export:
            return self._define_phase(
                "index", settings, list(map(self._digest_listing, _list_export_roots(export)))
            )
        assert source is not None
        urls = [*source.files.values(), *([f"{HUB_URL}/datasets/{source.repo}"] if source.repo else [])]
        listings = [self._digest_mirror_path(url) for url in urls]
        return self._define_phase("index", settings, listings, [source.module] if source.module else [])

    def _digest_mirror_path(self, url: str) -> str | None:
        if directory := self._settings.mirror_directory:
            with suppress(UserError):  # The job that reads an invalid URL reports it.
                return self._digest_listing(Path(remote.LocalMirror(directory).get_location(url)))
        return None

    def _digest_listing(self, path: Path) -> str:
        results = self.results  # They can lie inside an export, or share its directory.
        outputs = results.root, results.dataset, results.report, results.previous, results.preview
        return digest_listing(path, {*map(str, outputs), str(results.class_table), self._settings.cache})


def define_phases(settings: Settings) -> Phases:
    """Return the phases of the build that `settings` describe. A Hub parent is known by its name alone."""
    manifest_path = Path(settings.extend or "", MANIFEST)
    if not (settings.extend and manifest_path.is_file()):
        return Phases(settings, None)
    try:
        manifest = msgspec.json.decode(manifest_path.read_bytes(), type=Manifest)
    except msgspec.DecodeError as error:
        raise UserError(f"config key `extend`: {manifest_path}: {error}") from error
    if (
        manifest.parent
        and manifest_path.resolve() == (ResultPaths(Path(settings.results)).dataset / MANIFEST).resolve()
    ):
        # A build that extends its own results has replaced its parent, and must not run again for that.
        phases = Phases(settings, manifest.parent.shard_digest)
        if phases.installed_manifest.exists() and filecmp.cmp(
            phases.installed_manifest, manifest_path, shallow=False
        ):
            return phases
    return Phases(settings, compute_shard_digest(manifest.shards))


def is_class_table_output(settings: Settings) -> bool:
    """Return whether the build writes `<results>/classes.csv`: the user has neither edited nor listed it."""
    return not (
        ResultPaths(Path(settings.results)).is_class_table_edited() or _is_class_table_listed(settings)
    )


def _is_class_table_listed(settings: Settings) -> bool:
    class_table = ResultPaths(Path(settings.results)).class_table
    return class_table.exists() and any(map(class_table.samefile, settings.classes))


def check_output_paths(settings: Settings) -> None:
    """Raise `UserError` unless a build can write to the `results` and `cache` of `settings`."""
    for key, path in (("results", settings.results), ("cache", settings.cache)):
        if "{" in path or "}" in path:
            raise UserError(
                f"`{key}` is {path}: Snakemake reads braces as wildcards; choose a path without them"
            )
    results = ResultPaths(Path(settings.results))
    check_output_directory(results.dataset)
    check_output_directory(results.report)


def _list_export_roots(export: ExportSettings) -> list[Path]:
    return [find_export_root(Path(path)) for path in (export.path, export.original) if path]


def _list_declarable(paths: Iterable[str]) -> list[str]:
    """Return `paths` without those in which Snakemake would see a wildcard. Fingerprints still cover them."""
    return [path for path in paths if "{" not in path]
