import json
import threading
from pathlib import Path

import huggingface_hub
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.hub import Fault, Repo
from support.published import read_files, write_dataset

from visverify.dataset.read import open_dataset
from visverify.dataset.schema import IMAGE_COLUMNS
from visverify.exceptions import UserError
from visverify.manifest import FORMAT_VERSION
from visverify.remote.http import HubClient

pytestmark = pytest.mark.usefixtures("hub", "waits")
SHARD = "detection/dev-00000-of-00001.parquet"


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "dataset"


@pytest.fixture(params=["directory", "hub"])
def get_name(request, directory, hub):
    """A function that returns the path of `directory`, or the id of a repo that holds its files."""
    return lambda: str(directory) if request.param == "directory" else upload_dataset(hub, directory)


def upload_dataset(hub, directory):
    hub.repos.setdefault("owner/bench", Repo()).add_commit(read_files(directory))
    return "owner/bench"


def write_parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"id": ["a", "b"], **columns}), path)


def edit_manifest(directory, **fields):
    path = directory / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_rows_come_back_as_written(directory, get_name):
    rows = write_dataset(directory)
    dataset = open_dataset(get_name())
    assert list(dataset.rows(images=IMAGE_COLUMNS)) == rows
    assert [row["id"] for row in dataset.rows(["detection"], ["dev"])] == [row["id"] for row in rows[-4:]]
    del rows[5]["image"]
    assert list(dataset.rows(images=["judge_image"], ids={rows[5]["id"]})) == [rows[5]]
    assert dataset.read("questions.json") == (directory / "questions.json").read_bytes()


@pytest.mark.parametrize(("images", "max_share"), [([], 0.03), (["judge_image"], 0.53)])
def test_only_the_requested_image_columns_are_downloaded(directory, hub, images, max_share):
    write_dataset(directory, {("detection", "test"): 1}, side=400)
    size = sum(map(len, read_files(directory).values()))
    dataset = open_dataset(upload_dataset(hub, directory))
    assert len(list(dataset.rows(images=images))) == 4
    assert hub.served_bytes < max_share * size


def test_a_whole_file_takes_one_request(directory, hub):
    write_dataset(directory)
    assert open_dataset(upload_dataset(hub, directory)).read(SHARD) == (directory / SHARD).read_bytes()
    assert len(hub.find_requests(f"GET .*{SHARD}")) == 1


def test_a_shard_takes_one_request_for_its_footer_and_one_for_each_row_group(directory, hub):
    write_dataset(directory)
    list(open_dataset(upload_dataset(hub, directory)).rows(images=IMAGE_COLUMNS))
    assert len(hub.find_requests(f"GET .*{SHARD}")) == 1 + pq.ParquetFile(directory / SHARD).num_row_groups


def test_arrow_threads_make_no_request(directory, hub, monkeypatch):
    """A request on one of Arrow's threads can abort the interpreter's exit."""
    write_dataset(directory)
    thread_ids, download = set(), HubClient.download_file

    def record_thread(*args, **kwargs):
        thread_ids.add(threading.get_ident())
        return download(*args, **kwargs)

    monkeypatch.setattr(HubClient, "download_file", record_thread)
    list(open_dataset(upload_dataset(hub, directory)).rows(images=IMAGE_COLUMNS))
    assert thread_ids == {threading.get_ident()}


def test_reading_leaves_the_client_of_huggingface_hub_unchanged(directory, hub):
    write_dataset(directory)
    session = huggingface_hub.get_session()
    timeout, session.timeout = session.timeout, 77
    try:
        list(open_dataset(upload_dataset(hub, directory)).rows())
        assert huggingface_hub.get_session().timeout.read == 77
    finally:
        session.timeout = timeout


def test_offline_mode_makes_no_request(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="HF_HUB_OFFLINE"):
        open_dataset("owner/bench")
    assert hub.requests == []


def test_a_repo_is_read_at_one_commit(directory, hub):
    first = write_dataset(directory)
    opened = open_dataset(upload_dataset(hub, directory))
    hub.repos["owner/bench"].tags["v1"] = hub.repos["owner/bench"].head
    second = write_dataset(directory, seed=1)
    upload_dataset(hub, directory)
    for dataset, rows in [
        (opened, first),
        (open_dataset("owner/bench@v1"), first),
        (open_dataset("owner/bench"), second),
    ]:
        assert list(dataset.rows(images=IMAGE_COLUMNS)) == rows


def test_transient_errors_are_retried(directory, hub):
    write_dataset(directory)
    hub.faults += [Fault("GET /api", 503), Fault("GET .*parquet", None), Fault("GET .*parquet", 429)]
    dataset = open_dataset(upload_dataset(hub, directory))
    assert len(list(dataset.rows())) == 16


def test_a_permanent_error_names_the_shard(directory, hub):
    write_dataset(directory)
    dataset = open_dataset(upload_dataset(hub, directory))
    hub.faults.append(Fault("GET .*/dev-", 500, times=100))
    with pytest.raises(UserError, match=f"^owner/bench/{SHARD}: HTTP 500"):
        list(dataset.rows())


@pytest.mark.parametrize("missing", ["owner/other", "owner/bench@v9", "stranger/bench"])
def test_a_missing_repo_or_revision_is_named(hub, missing):
    hub.repos.update({"owner/bench": Repo(), "stranger/bench": Repo()})
    with pytest.raises(UserError, match=f"^{missing}: no such directory, and no such Hub dataset"):
        open_dataset(missing)


@pytest.mark.parametrize(
    "typo",
    ["datset", "results/datset", "./a/b", "../a", "/a/b", "a/b/c", "a/b/", "my data/set", "", Path("a/b")],
)
def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path, monkeypatch, hub, typo):
    (tmp_path / "results").mkdir()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=r"no such directory$|not a dataset"):
        open_dataset(typo)
    assert not hub.requests


def test_a_path_beside_the_dataset_suggests_the_right_one(directory):
    write_dataset(directory)
    with pytest.raises(UserError, match=f"did you mean {directory}"):
        open_dataset(directory.parent)
    with pytest.raises(UserError, match="give the dataset's directory"):
        open_dataset(directory / SHARD)


@pytest.mark.parametrize(
    "damage",
    [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9]), lambda path: path.write_bytes(b"")],
)
def test_a_damaged_shard_is_named(directory, get_name, damage):
    write_dataset(directory)
    damage(directory / SHARD)
    with pytest.raises(UserError, match=SHARD):
        list(open_dataset(get_name()).rows())


def test_a_newer_format_is_refused_whatever_its_fields(directory):
    write_dataset(directory)
    edit_manifest(directory, format_version=FORMAT_VERSION + 1, shards=[])
    with pytest.raises(UserError, match=rf"manifest\.json: format version {FORMAT_VERSION + 1} is newer"):
        open_dataset(directory)


@pytest.mark.parametrize(
    "path", ["../a.parquet", "/a.parquet", "a/../../a.parquet", "..\\a.parquet", "C:a.parquet", "a.txt"]
)
def test_a_shard_cannot_lie_outside_the_directory(directory, path):
    write_dataset(directory)
    edit_manifest(directory, shards={path: {"task": "detection", "split": "test", "rows": 1, "sha256": ""}})
    with pytest.raises(UserError, match="inside the dataset"):
        open_dataset(directory)


@pytest.mark.parametrize("text", ['{"visverify": "1.0"', '{"visverify": "1.0"}'])
def test_a_damaged_manifest_is_an_error(directory, text):
    write_dataset(directory)
    (directory / "manifest.json").write_text(text)
    with pytest.raises(UserError, match=r"manifest\.json: "):
        open_dataset(directory)


@pytest.mark.parametrize(
    ("path", "columns", "split"),
    [
        ("detection/test-00000-of-00001.parquet", {}, "test"),
        ("detection/validation-00000-of-00001.parquet", {"split": ["validation"] * 2}, "dev"),
        ("data/Detection/dev/0000.parquet", {}, "dev"),
        ("detection_test.parquet", {}, "test"),
        ("data/test.parquet", {"task": ["detection"] * 2}, "test"),
        ("detection/train-00000-of-00001.parquet", {"split": ["test"] * 2}, "test"),
        ("detection/train_val/0000.parquet", {}, "dev"),
    ],
)
def test_common_layouts_are_read_without_a_manifest(directory, get_name, path, columns, split):
    write_parquet(directory / path, **columns)
    write_parquet(directory / "detection/train.parquet")
    write_parquet(directory / ".cache/detection/test.parquet")
    (directory / "manifest.json").write_text('{"of": "another program"}')
    dataset = open_dataset(get_name())
    assert dataset.manifest is None
    assert dataset.read("questions.json") is None
    rows = dataset.rows(splits=["test", "dev"])
    assert list(rows) == [{"id": id, "task": "detection", "split": split} for id in "ab"]
    with pytest.raises(UserError, match="no `judge_image` column"):
        list(dataset.rows(images=["judge_image"]))


def test_a_train_split_is_read_by_its_manifest(directory, get_name):
    write_dataset(directory)
    shards = json.loads((directory / "manifest.json").read_text())["shards"]
    shards["detection/train.parquet"] = shards[SHARD] | {"split": "train"}
    write_parquet(directory / "detection/train.parquet")
    edit_manifest(directory, format_version=FORMAT_VERSION, shards=shards)
    assert list(open_dataset(get_name()).rows(splits=["train"])) == [{"id": "a"}, {"id": "b"}]


def test_a_train_split_without_a_manifest_is_read_if_it_has_a_task(directory):
    for path in ("detection/test", "detection/train", "captions/train"):
        write_parquet(directory / f"{path}.parquet")
    assert open_dataset(directory).shards == {
        "detection/test.parquet": ("detection", "test"),
        "detection/train.parquet": ("detection", "train"),
    }


CONFIGS = """---
configs:
- config_name: all
  data_files: "**/*.parquet"
- config_name: segmentation
  data_files:
  - {split: test, path: masks/a*}
  - {split: validation, path: [./masks/b.parquet]}
- config_name: detection
  data_dir: boxes
---
# A card
"""


@pytest.mark.parametrize("card", [CONFIGS, "\ufeff" + CONFIGS.replace("\n", "\r\n")])
def test_the_cards_configs_come_before_the_layout(directory, get_name, card):
    for path in ("masks/a1", "masks/b", "boxes/test", "old/detection/test"):
        write_parquet(directory / f"{path}.parquet")
    (directory / "README.md").write_bytes(card.encode())
    assert open_dataset(get_name()).shards == {
        "masks/a1.parquet": ("segmentation", "test"),
        "masks/b.parquet": ("segmentation", "dev"),
        "boxes/test.parquet": ("detection", "test"),
    }


@pytest.mark.parametrize(
    ("path", "columns", "card", "message"),
    [
        ("detection/test", {"split": ["test", "dev"]}, "", "more than one split"),
        ("detection/test", {"task": ["segmentation"] * 2}, "", "more than one task"),
        ("data/test", {}, "", "names its task"),
        ("detection/train", {}, "", "not a dataset"),
        ("masks/a", {}, CONFIGS, "README.md: `configs` lists masks/b.parquet"),
        ("masks/a", {}, "---\nconfigs: [\n---\n", "README.md: "),
    ],
)
def test_an_ambiguous_layout_is_an_error(directory, path, columns, card, message):
    write_parquet(directory / f"{path}.parquet", **columns)
    (directory / "README.md").write_text(card)
    with pytest.raises(UserError, match=message):
        open_dataset(directory)
