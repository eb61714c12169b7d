import pytest
from support.hub import TOKEN
from support.rows import make_rows, write_dataset

from visverify.cli import main

pytestmark = [pytest.mark.usefixtures("hub"), pytest.mark.filterwarnings("ignore:Use 'content=")]


def write_publishable_dataset(directory, rows):
    write_dataset(directory, rows)
    (directory / "README.md").write_text("---\npretty_name: Mine\n---\n")
    (directory / "questions.json").write_text("{}")
    return str(directory)


@pytest.fixture
def command(tmp_path):
    return ["publish", write_publishable_dataset(tmp_path / "dataset", make_rows()), "owner/bench"]


def test_a_dry_run_lists_the_files_and_creates_no_repo(hub, command, capsys):
    assert main([*command, "--dry-run"]) == 0
    assert "add     manifest.json\n" in capsys.readouterr().out
    assert not hub.repos


def test_a_public_release_names_its_commit_and_not_the_token(hub, command, capsys):
    assert main([*command, "--public", "--tag", "v1"]) == 0
    stdout, stderr = capsys.readouterr()
    repo = hub.repos["owner/bench"]
    assert f"owner/bench@v1 (public) holds this dataset at commit {repo.tags['v1']}" in stdout
    assert not repo.private
    assert TOKEN not in stdout + stderr


def test_a_failed_audit_uploads_nothing(hub, tmp_path, capsys):
    assert (
        main(["publish", write_publishable_dataset(tmp_path / "dataset", make_rows()[1:]), "owner/bench"])
        == 2
    )
    assert "breaks its rules" in capsys.readouterr().err
    assert not hub.find_requests("POST|PUT")


def test_a_shard_changed_since_the_build_uploads_nothing(hub, command, tmp_path, capsys):
    shard = next((tmp_path / "dataset").glob("*/*.parquet"))
    shard.write_bytes(shard.read_bytes().replace(b"parquet-cpp", b"parquet-c++"))
    assert main(command) == 2
    assert "checksum differs" in capsys.readouterr().err
    assert not hub.find_requests("POST|PUT")
