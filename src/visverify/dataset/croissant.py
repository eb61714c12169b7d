"""Render `croissant.json`: a dataset's files, columns and responsible-AI fields in Croissant 1.1."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from visverify.dataset.responsible_ai import describe_responsible_use
from visverify.licenses import parse_licenses
from visverify.manifest import CARD, Manifest, compute_shard_digest
from visverify.tasks import SPLITS, TASKS, Task

if TYPE_CHECKING:
    import pyarrow as pa

type Node = dict[str, Any]  #: a JSON-LD object

_PUBLISHER = {"@type": "sc:Organization", "name": "visverify"}
_PARQUET = "application/x-parquet"
_DATA_TYPES = {"string": "sc:Text", "bool": "sc:Boolean", "int32": "sc:Integer", "double": "sc:Float"}
_CROISSANT_TERMS = (
    "arrayShape citeAs column containedIn equivalentProperty extract field fileObject fileProperty fileSet"
    " format includes isArray isLiveDataset jsonPath key md5 parentField path recordSet references regex"
    " repeated replace samplingRate separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "prov": "http://www.w3.org/ns/prov#",
    "conformsTo": "dct:conformsTo",
    "name": {"@container": "@language"},
    "description": {"@container": "@language"},
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: f"cr:{term}" for term in _CROISSANT_TERMS.split()},
}


def render_croissant(
    manifest: Manifest, license_counts: Mapping[str, Mapping[str, int]], repo_id: str | None = None
) -> str:
    """Return the text of `croissant.json`, which depends on the arguments alone and so has no date.

    `license_counts` holds row counts by source and licence text. Files are located in the Hub repo `repo_id`,
    or beside `croissant.json` if that is None.
    """
    tasks = [task for task in TASKS if any(s.task == task and s.rows for s in manifest.shards.values())]
    row_count = sum(shard.rows for shard in manifest.shards.values())
    source_licenses = {source: sorted(counts) for source, counts in sorted(license_counts.items()) if counts}
    url = repo_id and f"https://huggingface.co/datasets/{repo_id}"
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": ["http://mlcommons.org/croissant/1.1", "http://mlcommons.org/croissant/RAI/1.0"],
        "name": "VisVerify-Bench (rebuilt)",
        "description": (
            f"{row_count:,} items, each an image with a proposed annotation that is correct or "
            f"{'has a recorded error' if manifest.reviews else 'was corrupted in a recorded way'},"
            " to measure whether a vision model can spot annotation errors. It follows"
            " the design of VisVerify-Bench by Faisal (2026), and does not reproduce the published items."
            f" {CARD} explains each column."
        ),
        "version": f"1.0.0+{compute_shard_digest(manifest.shards)}",
        **(_describe_repo(url) if url else {}),
        "sdPublisher": _PUBLISHER,
        "license": _list_licenses([text for texts in source_licenses.values() for text in texts]),
        "citeAs": (
            "@misc{faisal2026visverify, author = {Faisal}, title = {VisVerify-Bench}, year = {2026},"
            " url = {https://huggingface.co/datasets/FaisaI/VisVerify-Bench}}"
        ),
        "keywords": ["visverify", "benchmark", "annotation-quality", *tasks],
        **describe_responsible_use(manifest, source_licenses.keys()),
        "prov:wasDerivedFrom": [
            {
                "@type": "sc:CreativeWork",
                "name": source,
                "creditText": manifest.sources[source].credit if source in manifest.sources else "",
                "license": _list_licenses(texts),
            }
            for source, texts in source_licenses.items()
        ],
        "distribution": list(_describe_files(manifest, tasks, url)),
        "recordSet": [_describe_record_set(task) for task in tasks],
    }
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def is_generated_croissant(data: bytes) -> bool:
    """Return whether visverify wrote `data`, the content of a `croissant.json`."""
    try:
        document = json.loads(data)
    except ValueError:
        return False
    return isinstance(document, dict) and document.get("sdPublisher") == _PUBLISHER


def _describe_repo(url: str) -> Node:
    owner = url.split("/")[-2]
    creator = {"@type": "sc:Organization", "name": owner, "url": f"https://huggingface.co/{owner}"}
    return {"url": url, "creator": creator}


def _list_licenses(license_texts: list[str]) -> list[str]:
    """Return the URL of each licence in `license_texts`, or the whole text if one of its parts has none."""
    licenses = set()
    for text in license_texts:
        urls = [license.url for license in parse_licenses(text)]
        licenses.update(urls if urls and all(urls) else [text or "unknown"])
    return sorted(licenses)


def _describe_files(manifest: Manifest, tasks: list[Task], repo_url: str | None) -> Iterator[Node]:
    """Yield each shard with its checksum, and the set of shards that each task's records are read from."""
    if repo_url:  # A git repository has no checksum, so by convention `sha256` names the branch.
        yield _make_node(
            "cr:FileObject", "repo", contentUrl=repo_url, encodingFormat="git+https", sha256="main"
        )
    for path, shard in sorted(manifest.shards.items()):
        url = f"{repo_url}/resolve/main/{path}" if repo_url else path
        yield _make_node("cr:FileObject", path, contentUrl=url, encodingFormat=_PARQUET, sha256=shard.sha256)
    container = {"containedIn": {"@id": "repo"}} if repo_url else {}
    for task in tasks:
        pattern = f"{task}/*-of-*.parquet"
        yield _make_node(
            "cr:FileSet", f"{task}-shards", encodingFormat=_PARQUET, includes=pattern, **container
        )


def _describe_record_set(task: Task) -> Node:
    from visverify.dataset.schema import (
        create_schema,  # It imports pyarrow, which the Snakefile does not need.
    )

    return _make_node(
        "cr:RecordSet",
        task,
        description=f"The {task} items of every split.",
        key={"@id": f"{task}/id"},
        field=[_describe_column(task, column.name, column.type) for column in create_schema(task)],
    )


def _describe_column(task: Task, name: str, column_type: pa.DataType) -> Node:
    import pyarrow as pa

    from visverify.dataset.schema import IMAGE_COLUMNS

    field_id, file_set = f"{task}/{name}", {"fileSet": {"@id": f"{task}-shards"}}
    source = {**file_set, "extract": {"column": name}}

    def describe_value(id: str, value_type: pa.DataType, source: Node) -> Node:
        dimensions = []
        while pa.types.is_list(value_type):
            value_type = value_type.value_type
            dimensions.append("-1")
        shape = {"isArray": True, "arrayShape": ",".join(dimensions)} if dimensions else {}
        return _make_node("cr:Field", id, dataType=_DATA_TYPES[str(value_type)], source=source, **shape)

    if name == "split":  # Taken from the file name, so that a reader can filter without opening other splits.
        transform = {"regex": f"({'|'.join(SPLITS)})-.+parquet$"}
        return describe_value(
            field_id,
            column_type,
            {**file_set, "extract": {"fileProperty": "filename"}, "transform": transform},
        )
    if name in IMAGE_COLUMNS:
        source |= {"transform": {"jsonPath": "bytes"}}
        return _make_node("cr:Field", field_id, dataType="sc:ImageObject", source=source)
    if pa.types.is_struct(column_type):
        members = [
            describe_value(f"{field_id}/{m.name}", m.type, source | {"transform": {"jsonPath": m.name}})
            for m in column_type
        ]
        return _make_node("cr:Field", field_id, subField=members)
    return describe_value(field_id, column_type, source)


def _make_node(node_type: str, id: str, **properties: object) -> Node:
    return {"@type": node_type, "@id": id, "name": id, **properties}
