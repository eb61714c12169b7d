"""Read the files that name YOLO's class ids."""

import json
import re
from collections.abc import Sequence
from posixpath import basename, dirname
from typing import NamedTuple

import yaml

from visverify.sources.exports.directory import ExportDirectory, InvalidFileError, list_ancestors
from visverify.sources.exports.export import Export
from visverify.sources.exports.labels import normalize_text
from visverify.sources.exports.pairing import normalize_name

_CLASS_LIST_NAME = re.compile(r"\.(ya?ml|names|labels)$|(^|/)(classes\.txt|notes\.json)$", re.IGNORECASE)
_HEADING = re.compile(r"_*background_*|# ?\D{2,}|class(es|[ _]?names?):?", re.IGNORECASE)
_SEPARATOR = r"(?: ?[:,;=] ?| - | )"
#: A line of a class list that has a number and a name, such as `0 cat`, `1. cat` or `cat,0`.
_NUMBERED_LINES = (
    re.compile(rf"(?P<number>\d{{1,9}})(?:{_SEPARATOR}|[.)] )(?P<name>[^\W\d].*)"),
    re.compile(rf"(?P<name>\D.*?){_SEPARATOR}(?P<number>\d{{1,9}})"),
)
_CLASS_NAMES_SETTING = {"[NAME, ...]": "with the classes in the order of their ids, from 0"}
#: Up to this share of rows may have a stray id. Higher could accept a list that lost only rare classes.
_MAX_STRAY_ID_SHARE = 0.01


class ClassList(NamedTuple):
    file: str
    names: dict[int, str]  #: by class id
    keypoint_value_count: int = 0  #: how many numbers follow the box in a pose row
    #: The lines of the file, if each has a number and a name, and the ids were taken from the lines' order.
    numbered_lines: tuple[str, ...] = ()


def is_class_list(file: str) -> bool:
    """Return whether a file of this name may list the classes."""
    return bool(_CLASS_LIST_NAME.search(file))


def select_class_lists(export: Export, label_files: list[str]) -> dict[str, ClassList]:
    """Return the class list for each directory of `label_files`."""
    label_directories = sorted(set(map(dirname, label_files)))
    if names := export.settings.class_names:
        class_list = ClassList("", dict(enumerate(map(normalize_text, names))), _read_keypoint_count(export))
        return dict.fromkeys(label_directories, class_list)
    class_lists = _read_class_lists(export.directory)
    if not class_lists:
        raise export.make_convention_error(
            label_files[0],
            f"YOLO labels need their class names, and {export.directory.root} holds no data.yaml with "
            f"`names`, classes.txt or obj.names{export.directory.describe_skipped_files()}",
            "class_names",
            _CLASS_NAMES_SETTING,
        )
    return {directory: _select_class_list(export, directory, class_lists) for directory in label_directories}


def check_class_ids(export: Export, class_list: ClassList, class_ids: list[int]) -> None:
    """Raise if the rows' `class_ids` show that `class_list` is not the list that they were labelled with."""
    first_id, last_id = min(class_list.names), max(class_list.names)
    first_name = class_list.names[first_id]
    if _HEADING.fullmatch(first_name) and first_id in class_ids and max(class_ids) == last_id - 1:
        raise export.make_convention_error(
            class_list.file,
            f"starts with `{first_name}`, yet rows use that id and none uses the last, so every name may be "
            "off by one",
            "class_names",
            _CLASS_NAMES_SETTING,
        )
    _check_line_numbers(export, class_list, class_ids)
    outside_ids = [id for id in class_ids if id > last_id or 0 <= id < first_id]
    # An id next to the list's range is a lost or shifted class, however rare. A distant one can be a typo.
    is_adjacent = last_id + 1 in outside_ids or first_id - 1 in outside_ids
    if is_adjacent or len(outside_ids) > _MAX_STRAY_ID_SHARE * len(class_ids):
        raise export.make_convention_error(
            class_list.file,
            f"names the classes {first_id} to {last_id}, but {len(outside_ids):,} of {len(class_ids):,} rows "
            f"have an id outside that range (the labels use {min(class_ids)} to {max(class_ids)}). The list "
            "may be overwritten or off by one, so every name is in doubt",
            "class_names",
            _CLASS_NAMES_SETTING,
        )


def _check_line_numbers(export: Export, class_list: ClassList, class_ids: list[int]) -> None:
    """Raise if `class_ids` may be the numbers written in `class_list` instead of its lines' indices."""
    numbers = list(_split_numbered_lines(class_list.numbered_lines))
    index = next((index for index, number in enumerate(numbers) if number != index), None)
    if index is not None and set(class_ids) <= set(numbers):
        raise export.make_convention_error(
            class_list.file,
            f"`{class_list.numbered_lines[index]}` is class {index} by its line, but {numbers[index]} by its "
            "number, and the rows may use either",
            "class_names",
            _CLASS_NAMES_SETTING,
        )


def _select_class_list(export: Export, label_directory: str, class_lists: list[ClassList]) -> ClassList:
    """Return the longest list in or above `label_directory`, or else anywhere. They must all agree."""
    ancestors = set(list_ancestors(f"{label_directory}/*"))
    candidates = [
        candidate for candidate in class_lists if dirname(candidate.file) in ancestors
    ] or class_lists
    selected = max(candidates, key=lambda candidate: (candidate.keypoint_value_count, len(candidate.names)))
    for candidate in candidates:
        for id, name in candidate.names.items():
            if normalize_name(selected.names.get(id, name)) != normalize_name(name):
                raise export.make_convention_error(
                    candidate.file,
                    f"class {id} is `{name}` here, but `{selected.names[id]}` in {selected.file}",
                    "labels",
                    {repr(selected.file): "to use that list", repr(candidate.file): ""},
                )
    return selected


def _read_keypoint_count(export: Export) -> int:
    """Return the `keypoint_value_count` of the export's own lists, which `class_names` does not replace."""
    try:
        class_lists = _read_class_lists(export.directory)
    except InvalidFileError:
        return 0
    return max((class_list.keypoint_value_count for class_list in class_lists), default=0)


def _read_class_lists(directory: ExportDirectory) -> list[ClassList]:
    """Return every class list in `directory`, or only the one that the user selected."""
    files = list(filter(is_class_list, directory.files))
    files = [directory.selected_file] if directory.selected_file in files else files
    class_lists = [class_list for file in files if (class_list := _read_class_list(directory, file)).names]
    # Label Studio writes both, and only `notes.json` keeps the ids that a project set for itself.
    superseded = {
        class_list.file.removesuffix("notes.json") + "classes.txt"
        for class_list in class_lists
        if basename(class_list.file) == "notes.json"
    }
    # If another list has the same lines as names, their numbers are part of the names.
    name_lists = {
        tuple(class_list.names.values()) for class_list in class_lists if not class_list.numbered_lines
    }
    return [
        class_list
        for class_list in class_lists
        if class_list.file not in superseded and class_list.numbered_lines not in name_lists
    ]


def _read_class_list(directory: ExportDirectory, file: str) -> ClassList:
    if file.lower().endswith((".yaml", ".yml")):
        return _read_yaml(directory, file)
    return _read_notes(directory, file) if file.lower().endswith(".json") else _read_lines(directory, file)


def _read_lines(directory: ExportDirectory, file: str) -> ClassList:
    names = [normalize_text(line) for line in re.split(r"\r*\n|\r", directory.read_text(file).rstrip())]
    if not any(names[1::2]):  # double-spaced
        names = names[::2]
    if any(names) and "" in names:
        cause = f"line {names.index('') + 1} is blank, and tools disagree on whether it takes a class id"
        raise InvalidFileError(directory.root / file, f"{cause}; remove it, or give it a name")
    if names_by_id := _parse_id_mapping(names):
        return ClassList(file, names_by_id)
    if not (names_by_number := _split_numbered_lines(names)):
        return ClassList(file, {id: name for id, name in enumerate(names) if name})
    first_number = min(names_by_number)
    is_counter = first_number <= 1 and list(names_by_number) == [
        first_number + id for id in range(len(names))
    ]
    plain_names = names_by_number.values() if is_counter else names
    return ClassList(file, dict(enumerate(plain_names)), numbered_lines=tuple(names))


def _split_numbered_lines(lines: Sequence[str]) -> dict[int, str]:
    """Return the names by number, in order, if each of `lines` has its own number and name; else {}.

    In `1 euro` and `2 euros`, or in a single line, the number is part of the name.
    """
    for pattern in _NUMBERED_LINES:
        names = {int(match["number"]): match["name"] for line in lines if (match := pattern.fullmatch(line))}
        if len({name.casefold().removesuffix("s") for name in names.values()}) == len(lines) > 1:
            return names
    return {}


def _parse_id_mapping(lines: list[str]) -> dict[int, str]:
    """Return the names by id if `lines` are `ID: NAME` with each id from 0 once, and otherwise {}."""
    matches = [re.fullmatch(r"(\d{1,9}) ?: ?([^\d ].*)", line) for line in lines]
    names = {int(match[1]): match[2].strip() for match in matches if match}
    return names if sorted(names) == list(range(len(lines))) else {}


def _read_notes(directory: ExportDirectory, file: str) -> ClassList:
    try:
        categories = json.loads(directory.read_text(file))["categories"]
        return ClassList(file, {int(record["id"]): normalize_text(record["name"]) for record in categories})
    except ValueError, LookupError, TypeError, OverflowError, RecursionError:
        return ClassList(file, {})  # not Label Studio's


def _read_yaml(directory: ExportDirectory, file: str) -> ClassList:
    path, text = directory.root / file, directory.read_text(file).expandtabs(2)
    if not re.search(r"\bnames['\"]? *:", text):
        return ClassList(file, {})
    try:
        # As nodes, `no` and `1.0` stay text, and a repeated class id is still visible.
        nodes = {str(key.value): node for key, node in _get_pairs(yaml.compose(text, yaml.BaseLoader))}
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidFileError(path, "not valid YAML", error) from error
    if "names" not in nodes:
        return ClassList(file, {})
    entries = [(_parse_count(key), _get_scalar(node)) for key, node in _get_pairs(nodes["names"])]
    entries += [(id, _get_scalar(node)) for id, node in enumerate(_get_items(nodes["names"]))]
    names = dict(entries)
    if not names or -1 in names or len(names) < len(entries):
        raise InvalidFileError(path, "`names` must be a list of names, or map each class id once to a name")
    if "nc" in nodes and _parse_count(nodes["nc"]) not in (len(names), max(names) + 1):
        raise InvalidFileError(
            path, f"`nc` is {_get_scalar(nodes['nc'])}, but `names` has {len(names)}; make the two agree"
        )
    shape = [_parse_count(node) for node in _get_items(nodes.get("kpt_shape"))]
    return ClassList(file, names, shape[0] * shape[1] if len(shape) == 2 and min(shape) > 0 else 0)


def _get_pairs(node: yaml.Node | None) -> list[tuple[yaml.Node, yaml.Node]]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return [(key, value) for key, value in pairs if isinstance(key, yaml.ScalarNode)]


def _get_items(node: yaml.Node | None) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _get_scalar(node: yaml.Node) -> str:
    return normalize_text(node.value) if isinstance(node, yaml.ScalarNode) else ""


def _parse_count(node: yaml.Node) -> int:
    """Return the non-negative integer in `node`, or -1."""
    return int(text) if re.fullmatch(r"\d{1,9}", text := _get_scalar(node)) else -1
