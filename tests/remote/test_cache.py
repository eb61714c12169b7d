import errno
import io
import os
import random
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path

import msgspec
import pytest
from support import upstream
from support.mirror_server import FAULTS, MirrorServer
from support.upstream import COCO_ZIP, load_all_sources, make_settings

from visverify import retry
from visverify.exceptions import UserError
from visverify.remote import cache, http
from visverify.remote.cache import HttpRemote
from visverify.sources.fetch import fetch_images
from visverify.sources.index import GENERATED, index_source

IMAGE_NAME = "000000000009.jpg"


@pytest.fixture
def settings(server, tmp_path):
    return make_settings(server.url, tmp_path)


def test_a_mirror_url_yields_the_same_as_its_directory(settings, expected):
    assert load_all_sources(settings) == expected


def test_a_mirror_gets_no_token(server, settings):
    load_all_sources(settings)
    assert {request.authorization for request in server.requests} == {None}


def test_a_warm_cache_makes_no_request(server, settings, expected):
    load_all_sources(settings)
    server.requests.clear()
    assert load_all_sources(settings) == expected
    assert server.requests == []


def test_transient_faults_do_not_change_the_result(server, settings, expected, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT_S", 0.25)
    monkeypatch.setattr(http, "MAX_ATTEMPTS", 30)
    server.fault_rate = 0.4
    assert load_all_sources(settings) == expected
    assert {request.fault for request in server.requests} == {None, *FAULTS}


def test_a_server_that_ignores_ranges_sends_each_file_once(server, settings, expected):
    server.supports_ranges = False
    assert load_all_sources(settings) == expected
    paths = [request.path for request in server.requests]
    assert len(paths) == len(set(paths))


def test_only_what_is_used_is_transferred(server, mirror, settings):
    rows = [upstream.make_plantdoc_row(n, upstream.make_jpeg(n, (300, 300))) for n in range(40)]
    shard = upstream.put_shard(mirror, "plantdoc", "train-00000-of-00001", rows, group=4)
    sample = index_source(settings, "plantdoc")
    assert server.count_sent_bytes(shard.name) < 0.05 * shard.stat().st_size
    sample.photos = [photo for photo in sample.photos if photo.row_group == 3]
    assert len(fetch_images(settings, "plantdoc", sample).annotated_images) == 4
    assert server.count_sent_bytes(shard.name) < 0.15 * shard.stat().st_size

    load_all_sources(settings, ["coco", "open_images"])
    assert server.count_sent_bytes(".zip") < 2 * cache.TAIL_SIZE + 10_000  # of 800,000 bytes
    photos = {
        int(Path(request.path).stem) for request in server.find_requests(".jpg") if "coco" in request.path
    }
    assert photos == {4, 5, 7, 8, *range(9, 20)}


def test_downloads_overlap_up_to_the_limit(server, settings):
    server.latency_s = 0.05
    load_all_sources(settings, ["coco"])
    assert server.max_in_flight_count == settings.connections


@pytest.mark.parametrize("status", ["404", "410"])
def test_a_missing_image_is_dropped_and_not_requested_again(server, settings, status):
    server.scripted_faults[IMAGE_NAME].append(status)
    first = load_all_sources(settings, ["coco"])
    assert first["coco"][-1].dropped.photos == {"file is missing": 1}
    assert load_all_sources(settings, ["coco"]) == first
    assert len(server.find_requests(IMAGE_NAME)) == 1


def test_the_unusable_images_of_a_failed_build_are_requested_again(server, mirror, settings):
    server.scripted_faults["000000000010.jpg"].append("404")
    (path := mirror / "images.cocodataset.org/val2017" / IMAGE_NAME).write_bytes(b"junk")
    with pytest.raises(UserError, match="over 10%"):
        load_all_sources(settings, ["coco"])
    path.write_bytes(upstream.make_jpeg(9))
    assert load_all_sources(settings, ["coco"])["coco"][-1].dropped.photos == {}


@pytest.mark.parametrize("fault", ["403", "429", "503", "truncate", "unframed", "html", "disconnect"])
def test_a_permanent_failure_stops_the_build_and_a_rerun_resumes(server, settings, fault):
    server.scripted_faults[IMAGE_NAME].extend(
        [fault] * (attempts := 1 if fault == "403" else http.MAX_ATTEMPTS)
    )
    with pytest.raises(UserError, match=f"^{server.url}/images.cocodataset.org/val2017/{IMAGE_NAME}: "):
        load_all_sources(settings, ["coco"])
    assert len(server.find_requests(IMAGE_NAME)) == attempts
    assert len(load_all_sources(settings, ["coco"])["coco"][-1].annotated_images) == 15
    assert len(server.find_requests(".jpg")) == 15 + attempts


@pytest.mark.parametrize(
    "header",
    [
        lambda: {"Retry-After": "1"},
        lambda: {"Retry-After": formatdate(time.time() + 60, usegmt=True)},
        lambda: {"RateLimit": '"resolvers";r=0;t=290'},
    ],
)
def test_a_requested_wait_is_honoured_up_to_a_limit(server, settings, header, monkeypatch):
    monkeypatch.setattr(retry, "MAX_RETRY_AFTER_S", 0.2)
    server.retry_headers = header()
    server.scripted_faults[IMAGE_NAME].append("429")
    load_all_sources(settings, ["coco"])
    refused, served = server.find_requests(IMAGE_NAME)
    assert served.time - refused.time >= 0.2


def test_any_read_of_a_remote_file_gives_its_bytes(server, mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CHUNK_SIZE", 20_000)
    data, rng = (mirror / COCO_ZIP).read_bytes(), random.Random(0)
    with HttpRemote(tmp_path / "cache", server.url, 1).open(f"http://{COCO_ZIP}") as file:
        assert file.seek(0, io.SEEK_END) == len(data)
        for _ in range(60):
            start, size = rng.randrange(len(data) + 10), rng.choice([0, 1, 500, 70_000])
            file.seek(start)
            assert file.read(size) == data[start : start + size]
    assert max(request.sent_bytes for request in server.requests) == 20_000


def test_a_long_transfer_resumes_from_its_last_chunk(server, mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CHUNK_SIZE", 100_000)
    server.scripted_faults[".zip"].extend([None] * 4 + ["403"])
    with pytest.raises(UserError, match="HTTP 403"):
        HttpRemote(tmp_path / "cache", server.url, 1).prefetch_range(f"http://{COCO_ZIP}", (0, 500_000))
    HttpRemote(tmp_path / "cache", server.url, 1).prefetch_range(f"http://{COCO_ZIP}", (0, 500_000))
    assert server.count_sent_bytes() == 500_001


def test_a_complete_file_takes_precedence_over_chunks_of_an_earlier_version(server, mirror, tmp_path):
    url = f"http://{COCO_ZIP}"
    HttpRemote(tmp_path / "cache", server.url, 1).prefetch_range(url, (0, 100))
    (mirror / COCO_ZIP).write_bytes(longer := (mirror / COCO_ZIP).read_bytes() * 2)
    HttpRemote(tmp_path / "cache", server.url, 1).get_local_path(url)
    with HttpRemote(tmp_path / "cache", server.url, 1).open(url) as file:
        assert file.read() == longer


def test_chunks_of_two_versions_of_a_file_are_never_mixed(server, mirror, settings):
    rows = [upstream.make_plantdoc_row(n, upstream.make_jpeg(n, (300, 300))) for n in range(6)]
    upstream.put_shard(mirror, "plantdoc", "train-00000-of-00001", rows)
    sample = index_source(settings, "plantdoc")
    upstream.put_shard(mirror, "plantdoc", "train-00000-of-00001", rows[::-1])
    for _ in range(2):
        with pytest.raises(UserError, match=r"train-00000-of-00001.parquet: it has changed since"):
            fetch_images(settings, "plantdoc", sample)
    annotated_images = load_all_sources(settings, ["plantdoc"])["plantdoc"][-1].annotated_images
    assert [annotated_image.image_file.path for annotated_image in annotated_images[1:]] == [
        row["image"]["bytes"] for row in rows
    ]


def test_a_damaged_download_is_not_kept(server, mirror, settings):
    original = (mirror / COCO_ZIP).read_bytes()
    (mirror / COCO_ZIP).write_bytes(original[:1000])
    with pytest.raises(UserError, match=f"{server.url}/{COCO_ZIP}: damaged"):
        index_source(settings, "coco")
    (mirror / COCO_ZIP).write_bytes(original)
    assert len(index_source(settings, "coco").photos) == 15


def test_a_full_disk_is_named_and_leaves_nothing_partial(server, settings, expected):
    """The limit on a file's size fails a write midway, as a full disk does."""
    code = (
        "import resource, sys, msgspec; from visverify.config import Settings;"
        "from visverify.sources.index import index_source;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000));"
        "index_source(msgspec.json.decode(sys.argv[1], type=Settings), 'coco')"
    )
    process = subprocess.run(
        [sys.executable, "-Bc", code, msgspec.json.encode(settings)], capture_output=True, text=True
    )
    assert f"UserError: {settings.cache}: {os.strerror(errno.EFBIG)}. Free disk space" in process.stderr
    assert not list(Path(settings.cache).rglob("*.part"))
    assert load_all_sources(settings) == expected


def test_jobs_can_share_a_cache(settings, expected):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(load_all_sources, [settings] * 3)) == [expected] * 3


def test_a_synthetic_mirror_is_detected_at_a_url(mirror, settings):
    (mirror / "SYNTHETIC").touch()
    assert index_source(settings, "isic").provenance.credit == GENERATED


def test_a_mirrors_password_is_in_no_message(server, tmp_path):
    server.scripted_faults[".zip"].append("401")
    with pytest.raises(UserError, match=f"^{server.url}/{COCO_ZIP}: HTTP 401"):
        index_source(make_settings(server.url.replace("//", "//me:secret@"), tmp_path), "coco")


def test_the_proxy_setting_is_honoured(server, tmp_path, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.url)
    upstream.put_file(server.root / "127.0.0.1" / "a.csv", "through the proxy")
    with MirrorServer(tmp_path / "nothing") as direct:
        assert (
            HttpRemote(tmp_path / "cache", None, 1).get_local_path(f"{direct.url}/a.csv").read_text()
            == "through the proxy"
        )
    assert direct.requests == []
    assert server.requests[0].authorization is None


@pytest.mark.parametrize("byte_range", [None, (0, 500_000)])
def test_a_slow_download_shows_its_progress_in_bytes(server, tmp_path, monkeypatch, capsys, byte_range):
    monkeypatch.setattr(http, "PROGRESS_DELAY_S", 0)
    monkeypatch.setattr(cache, "CHUNK_SIZE", 100_000)
    upstream.put_file(server.root / "host.example/labels.bin", bytes(500_000))
    remote, url = HttpRemote(tmp_path / "cache", server.url, 1), "http://host.example/labels.bin"
    remote.prefetch_range(url, byte_range) if byte_range else remote.get_local_path(url)
    assert re.search(r"labels\.bin: .*/500k .*B/s", capsys.readouterr().err)


def test_a_fast_download_prints_nothing(server, tmp_path, capsys):
    HttpRemote(tmp_path / "cache", server.url, 1).get_local_path(f"http://{COCO_ZIP}")
    assert capsys.readouterr().err == ""
