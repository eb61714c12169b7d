"""Complete builds over HTTP give the shards of a build from the mirror directory."""

import re
from collections import Counter
from pathlib import Path

import pytest
from support.in_process_build import build_in_process
from support.mirror_server import SIGNATURE_PREFIX, HubServer, MirrorServer, StorageServer
from support.network_build import build_with_two_kills, create_hub_build

from visverify.demo import write_mirror
from visverify.remote.base import SYNTHETIC_MARKER

CONNECTIONS = 4


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    config = write_mirror(tmp_path_factory.mktemp("network") / "mirror", rows_per_group=4)
    Path(
        config["mirror"], SYNTHETIC_MARKER
    ).unlink()  # It changes attributions, and a Hub build cannot see it.
    config |= {"test_per_cell": 6, "dev_per_cell": 2, "connections": CONNECTIONS}
    config["sources"] |= dict.fromkeys(("doclaynet", "isic", "lvis", "plantdoc", "publaynet", "open_images"))
    config["domains"] = dict.fromkeys(("medical", "industrial", "agriculture", "documents_ui"))
    return config


@pytest.fixture(scope="module")
def expected_shards(config, tmp_path_factory):
    manifest = build_in_process(tmp_path_factory.mktemp("local"), config).manifest
    assert manifest.shards
    return {path: shard.sha256 for path, shard in manifest.shards.items()}


def test_faults_and_two_kills_repeat_only_the_requests_in_flight(config, expected_shards, tmp_path):
    with MirrorServer(config["mirror"], fault_rate=0.2) as server:
        assert build_with_two_kills(server, tmp_path / "build", config) == expected_shards
    served = Counter((request.path, request.range) for request in server.requests if not request.fault)
    kill_count = job_count = 2
    assert served.total() - len(served) <= kill_count * job_count * CONNECTIONS


class TestRateLimitedHub:
    @pytest.fixture(scope="class")
    @classmethod
    def result(cls, config, tmp_path_factory):
        """The Hub, the build and its shards, with expiring URLs and 403s from the storage host."""
        with (
            MirrorServer(config["mirror"]) as file_server,
            StorageServer(config["mirror"], expiry_interval=40, fault_rate=0.1, faults=["403"]) as storage,
            HubServer(config["mirror"], storage, quota=3, window_s=1) as hub,
        ):
            storage.scripted_faults[".parquet"].append("403")
            hub.scripted_faults[".parquet"].append("429")  # A slow machine may never reach the quota.
            hub.retry_headers = {"RateLimit": '"resolvers";r=0;t=0'}
            build = create_hub_build(hub, file_server, tmp_path_factory.mktemp("hub") / "build", config)
            return hub, build, build.run()

    def test_the_shards_are_unchanged(self, result, expected_shards):
        _, _, shards = result
        assert shards == expected_shards

    def test_most_range_requests_need_no_resolve_request(self, result):
        hub, _, _ = result
        redirects = [request for request in hub.resolve_requests if request.status == 302]
        assert len(redirects) < len(hub.storage.requests) / 3

    def test_a_wait_is_shown_with_its_remedy(self, result):
        _, build, _ = result
        assert re.search(r"Waiting \d+ s .*rate limit.*set HF_TOKEN", build.log_path.read_text())

    def test_no_file_holds_a_signed_url(self, result):
        _, build, _ = result
        paths = [path for path in build.directory.rglob("*") if path.is_file()]
        assert [path for path in paths if SIGNATURE_PREFIX.encode() in path.read_bytes()] == []
