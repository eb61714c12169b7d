"""`visverify build`: the workflow, from any directory."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from visverify.config import Settings
from visverify.config_loader import load_settings, read_config
from visverify.exceptions import UserError
from visverify.export_settings import find_export_root
from visverify.results import ResultPaths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="*",
        type=Path,
        metavar="DATA",
        help="COCO, YOLO, VOC, LabelMe or CVAT exports; each is a domain",
    )
    parser.add_argument(
        "--original",
        type=Path,
        metavar="ORIGINAL",
        help="the labels of DATA before a review; the differences become the incorrect items",
    )
    add_config_argument(parser, "settings that override the defaults")
    parser.add_argument("--out", metavar="DIR", help="where the dataset and report go (default: results)")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument(
        "--per-cell",
        type=parse_even_count,
        metavar="N",
        help="test items in each task x domain (default: 300)",
    )
    parser.add_argument(
        "--extend",
        metavar="DATASET",
        help="keep all rows of this dataset (a directory or a Hub id), and add to them",
    )
    add_cores_argument(parser)


def add_config_argument(parser: argparse.ArgumentParser, purpose: str) -> None:
    help_text = f"{purpose}; if repeated, later files override earlier ones"
    parser.add_argument("--config", type=Path, action="append", default=[], metavar="FILE", help=help_text)


def add_cores_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cores", type=int, default=os.process_cpu_count() or 1, metavar="N", help="(default: all)"
    )


def run_command(args: argparse.Namespace) -> int:
    from visverify.build.launch import run_workflow

    overrides = {"results": args.out, "seed": args.seed, "extend": args.extend}
    if args.per_cell:
        overrides |= {"test_per_cell": args.per_cell, "dev_per_cell": 2 * -(-args.per_cell // 20)}
    # Nothing is downloaded for exports, so nothing is written outside `--out`.
    if args.out and args.data and not args.config:
        overrides["cache"] = str(ResultPaths(Path(args.out)).work / "cache")
    return run_workflow(
        load_export_settings(
            args.data,
            *args.config,
            overrides={k: v for k, v in overrides.items() if v is not None},
            original=args.original,
        ),
        args.cores,
    )


def parse_even_count(text: str) -> int:
    if not text.isdecimal() or int(text) % 2 or not int(text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not an even number from 2 up; half of the items are correct"
        )
    return int(text)


def load_export_settings(
    data: Sequence[Path],
    *config_files: Path,
    overrides: dict[str, Any] | None = None,
    original: Path | None = None,
) -> Settings:
    """Return the settings of `config_files`, in order, and then `overrides`.

    If `data` has exports, they are the only sources. A block under `exports` applies to the export of its
    `path`, or of its name if it has none. `original` is the earlier version of the only export in `data`.
    """
    if original and len(data) != 1:
        raise UserError(
            f"--original needs one DATA, the corrected labels, but got {len(data)}; for several exports, set "
            "`exports.NAME.original` in the config"
        )
    layers = list(map(read_config, config_files))
    if not data:
        return load_settings(*layers, overrides or {})
    paths_by_name: dict[str, Path] = {}
    files_by_name: dict[str, Path] = {}
    for file, layer in zip(config_files, layers, strict=True):
        blocks = layer["exports"] = layer.get("exports") or {}
        if not (isinstance(blocks, dict) and all(isinstance(block, dict) for block in blocks.values())):
            raise UserError(f"{file}: `exports` holds a block of settings under each export's name")
        files_by_name |= dict.fromkeys(blocks, file)
        paths_by_name |= {
            name: Path(str(b["path"])).expanduser().resolve() for name, b in blocks.items() if "path" in b
        }
    exports: dict[str, Any] = {}
    for path in filter(None, [*data, original]):
        if not path.exists():
            raise UserError(f"{path}: no such directory or file")
    for path in data:
        name = _choose_export_name(path.resolve(), paths_by_name)
        paths_by_name[name] = path.resolve()
        exports[name] = {"path": str(paths_by_name[name])}
        if original:
            exports[name]["original"] = str(original.resolve())
    for name, file in files_by_name.items():
        if name not in paths_by_name:
            raise UserError(f"{file}: `exports.{name}` has no `path`, and DATA is named {', '.join(exports)}")
    for layer in layers:  # Only the exports of `data` remain, in its order.
        layer["exports"] = {name: layer["exports"].get(name, {}) for name in exports}
    return load_settings(*layers, {"exports": exports}, overrides or {}, only_exports=True)


def _choose_export_name(path: Path, paths_by_name: dict[str, Path]) -> str:
    """Return a name for the export at `path`, never that of another path's block and licence."""
    is_self_named = path.suffix.lower() in (".json", ".yaml", ".yml")  # unlike `Annotations` or `labels/1`
    stem = (
        re.sub(r"\W+", "_", (path if is_self_named else find_export_root(path)).stem).strip("_")[:70]
        or "export"
    )
    names = [*paths_by_name, stem, *(f"{stem}_{index + 2}" for index in range(len(paths_by_name)))]
    return next(name for name in names if paths_by_name.get(name, path) == path)
