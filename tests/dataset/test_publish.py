import json
import subprocess
import sys

import pytest
from support import rows as audit_rows
from support.hub import TOKEN, Fault, Repo, build_account
from support.published import extract_quick_start, read_files, write_dataset

from visverify.cli import main
from visverify.dataset.publish import download_dataset, publish_dataset
from visverify.dataset.publish_target import PublishTarget, check_target
from visverify.dataset.read import open_dataset
from visverify.exceptions import UserError

pytestmark = [pytest.mark.usefixtures("hub", "waits"), pytest.mark.filterwarnings("ignore:Use 'content=")]
REPO = "owner/bench"
PROPRIETARY = "Proprietary - confidential, do not distribute"
WRITES = "POST|PUT"


@pytest.fixture
def old(tmp_path):
    write_dataset(tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture
def new(tmp_path):
    """One shard of `old` stays, two go, and one arrives."""
    write_dataset(tmp_path / "new", {("classification", "test"): 1, ("detection", "test"): 1})
    return tmp_path / "new"


def push_dataset(directory, dry_run=False, repo=REPO, **options):
    target = PublishTarget(repo, **options)
    check_target(target)
    return publish_dataset(download_dataset(open_dataset(directory)), target, dry_run)


def omit_repo_files(files):
    """Return `files` without the documents that name their repo, and the Hub's own .gitattributes."""
    omitted_paths = ("README.md", "croissant.json", ".gitattributes")
    return {path: content for path, content in files.items() if path not in omitted_paths}


def test_a_new_repo_is_private_and_holds_only_the_manifests_files(hub, old):
    expected = omit_repo_files(read_files(old))
    for extra_path in (".visverify", "notes.txt", "detection/test-00009-of-00009.parquet"):
        (old / extra_path).write_text("not for the Hub")
    changes = push_dataset(old)
    repo = hub.repos[REPO]
    assert repo.private
    assert omit_repo_files(repo.files) == expected
    assert changes.add == sorted([*expected, "README.md", "croissant.json"])
    assert changes.commit == repo.head
    assert not any(TOKEN.encode() in content for content in repo.files.values())


def test_datasets_reads_each_release_back_and_the_quick_start_runs(hub, tmp_path):
    ids = []
    for seed in (0, 1):
        rows = write_dataset(tmp_path / "dataset", seed=seed)
        ids.append([row["id"] for row in rows if (row["task"], row["split"]) == ("detection", "test")])
        push_dataset(tmp_path / "dataset", tag=f"v{seed}")
    script = f"""
import datasets, json
datasets.config.USE_PARQUET_EXPORT = False
first = datasets.load_dataset("{REPO}", "detection", split="test", revision="v0")
{extract_quick_start(hub.repos[REPO].files["README.md"].decode())}
dev = load_dataset(DATASET, "detection", split="dev")
print(json.dumps([list(first["id"]), list(items["id"]), len(dev)]))
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout.splitlines()[-1]) == [*ids, 4]


def test_an_update_is_one_commit_that_sends_only_new_shards_and_keeps_other_files(hub, old, new):
    push_dataset(old)
    repo, other_files = hub.repos[REPO], {"paper.pdf": b"other", "detection/extra.parquet": b"other"}
    repo.add_commit(repo.files | other_files)
    hub.objects.clear()  # so that the Hub would ask for any shard that it was offered
    commits = len(repo.commits)
    changes = push_dataset(new)
    assert len(repo.commits) == commits + 1
    assert omit_repo_files(repo.files) == omit_repo_files(read_files(new)) | other_files
    assert list(hub.objects.values()) == [(new / "detection/test-00000-of-00001.parquet").read_bytes()]
    assert changes.replace == ["LICENSE", "README.md", "croissant.json", "manifest.json"]
    assert len(changes.delete) == 3


def test_the_same_dataset_again_writes_nothing(hub, old):
    first = push_dataset(old, tag="v1")
    hub.requests.clear()
    assert push_dataset(old, tag="v1").commit == first.commit
    assert not hub.find_requests(WRITES)


def test_a_dry_run_lists_what_a_push_then_does(hub, old, new):
    for directory in (old, new):
        hub.requests.clear()
        planned = push_dataset(directory, dry_run=True, tag=directory.name)
        assert not hub.find_requests(WRITES)
        assert planned.commit is None
        result = push_dataset(directory)
        assert (planned.add, planned.replace, planned.delete) == (result.add, result.replace, result.delete)


@pytest.mark.parametrize(
    ("pattern", "status"),
    [
        ("POST .*/batch", 403),
        ("PUT /lfs", None),
        ("PUT /lfs", 503),
        ("POST .*/validate-yaml", 503),
        ("POST .*/commit", None),
    ],
)
def test_a_push_that_is_interrupted_leaves_the_old_dataset_and_a_rerun_finishes(
    hub, old, new, pattern, status
):
    push_dataset(old)
    before = hub.repos[REPO].head
    hub.objects.clear()
    hub.faults.append(Fault(pattern, status, times=1000))
    with pytest.raises(UserError, match=REPO):
        push_dataset(new)
    assert hub.repos[REPO].head == before
    assert hub.faults[0].times > 900
    hub.faults.clear()
    push_dataset(new)
    assert omit_repo_files(hub.repos[REPO].files) == omit_repo_files(read_files(new))


@pytest.mark.parametrize("step", ["repos/create", "validate-yaml", "commit", "tag"])
@pytest.mark.parametrize(("status", "is_applied"), [(503, False), (None, True)])
def test_a_transient_error_still_gives_one_commit(hub, old, step, status, is_applied):
    hub.faults.append(Fault(f"POST .*/{step}", status, is_applied=is_applied))
    changes = push_dataset(old, tag="v1")
    repo = hub.repos[REPO]
    assert not hub.faults[0].times
    assert len(repo.commits) == 2
    assert repo.tags == {"v1": repo.head}
    assert omit_repo_files(repo.files) == omit_repo_files(read_files(old))
    assert len(changes.add) == 9


def test_a_hub_without_auth_check_accepts_a_push(hub, old):
    hub.repos[REPO] = Repo()
    hub.faults.append(Fault("GET .*/auth-check", 404))
    assert push_dataset(old).commit == hub.repos[REPO].head
    assert not hub.faults[0].times


def test_retry_after_is_honoured(hub, waits, old):
    hub.faults.append(Fault("POST .*/commit", 429, headers={"Retry-After": "90"}))
    push_dataset(old)
    assert waits == [pytest.approx(90, abs=1)]


def test_a_tag_is_never_moved(hub, old, new):
    first = push_dataset(old, tag="v1").commit
    with pytest.raises(UserError, match="v1 names another release"):
        push_dataset(new, tag="v1")
    assert hub.repos[REPO].head == first
    push_dataset(new, tag="v2")
    assert list(open_dataset(f"{REPO}@v1").rows()) == list(open_dataset(old).rows())


@pytest.mark.parametrize(("private", "message"), [(False, "is public.*--public"), (True, "earlier commits")])
def test_visibility_must_be_what_was_asked(hub, old, private, message):
    hub.repos[REPO] = Repo(private)
    with pytest.raises(UserError, match=message):
        check_target(PublishTarget(REPO, public=private))
    with pytest.raises(UserError, match=message):
        publish_dataset(open_dataset(old), PublishTarget(REPO, public=private))
    assert not hub.find_requests(WRITES)
    push_dataset(old, public=not private)
    assert hub.repos[REPO].private == private


@pytest.mark.parametrize("license", ["unknown", "Unknown ", ""])
def test_an_unknown_license_is_never_public(hub, tmp_path, license):
    write_dataset(tmp_path, license=license)
    with pytest.raises(UserError, match=r"16 rows of coco .* An unknown licence cannot be public"):
        push_dataset(tmp_path, public=True)
    assert not hub.repos
    push_dataset(tmp_path)
    assert hub.repos[REPO].private


@pytest.mark.parametrize("license", [PROPRIETARY, "CC-BY-ND-4.0", "CC BY-NC 4.0", "CC BY 4.0, internal only"])
def test_a_restricted_license_is_not_public_by_default(hub, tmp_path, license):
    write_dataset(tmp_path, license=license)
    with pytest.raises(UserError, match=f"16 rows of coco have license='{license}'.*--allow-license"):
        push_dataset(tmp_path, public=True)
    assert not hub.find_requests(WRITES)


def test_the_command_publishes_a_license_that_the_owner_allows(hub, tmp_path):
    rows = [row | {"source_dataset": "mine", "license": PROPRIETARY} for row in audit_rows.make_rows()]
    audit_rows.write_dataset(tmp_path, rows, exports=["mine"])
    (tmp_path / "questions.json").write_text("{}")
    assert main(["publish", str(tmp_path), REPO, "--public", "--allow-license", PROPRIETARY]) == 0
    assert b"Allowed by the owner" in hub.repos[REPO].files["LICENSE"]


@pytest.mark.parametrize("name", ["LICENSE", "croissant.json"])
def test_the_owners_own_document_needs_overwrite(hub, old, name):
    push_dataset(old)
    repo = hub.repos[REPO]
    repo.add_commit(repo.files | {name: b'{"name": "ours"}'})
    with pytest.raises(UserError, match=f"such as {name}.*--overwrite"):
        check_target(PublishTarget(REPO))


@pytest.mark.parametrize(
    "other_files",
    [{"data/train.parquet": b"x"}, {"README.md": b"Mine"}, {"manifest.json": b"another program's"}],
)
def test_another_dataset_needs_overwrite_and_is_not_deleted(hub, old, other_files):
    repo = hub.repos[REPO] = Repo()
    repo.add_commit(repo.files | other_files)
    with pytest.raises(UserError, match=r"did not publish.*--overwrite"):
        check_target(PublishTarget(REPO))
    push_dataset(old, overwrite=True)
    assert omit_repo_files(repo.files) == omit_repo_files(other_files | read_files(old))


def test_a_file_beside_our_dataset_is_not_written_over(hub, old, new):
    push_dataset(old)
    repo = hub.repos[REPO]
    repo.add_commit(repo.files | {"detection/test-00000-of-00001.parquet": b"other"})
    with pytest.raises(UserError, match=r"such as detection/test-00000-of-00001\.parquet"):
        push_dataset(new)


def test_the_repos_gitignore_leaves_no_shard_out(hub, old):
    hub.repos[REPO] = Repo()
    hub.repos[REPO].add_commit({".gitignore": b"*.parquet"})
    push_dataset(old)
    assert hub.repos[REPO].files.keys() == {".gitignore", *read_files(old)}


def test_a_private_release_is_copied_to_a_public_repo(hub, old):
    push_dataset(old, tag="v1")
    push_dataset(f"{REPO}@v1", repo="owner/open", public=True)
    copy = hub.repos["owner/open"]
    assert not copy.private
    assert omit_repo_files(copy.files) == omit_repo_files(read_files(old))
    assert 'DATASET = "owner/open"\n' in copy.files["README.md"].decode()
    assert b'"url": "https://huggingface.co/datasets/owner/open"' in copy.files["croissant.json"]


@pytest.mark.parametrize(
    ("user", "allowed"),
    [
        (build_account("lab"), True),
        (build_account("Lab"), True),
        (build_account("lab", "read"), False),
        (build_account("ann"), False),
        (build_account("ann", orgs=[("lab", "contributor")]), True),
        (build_account("ann", orgs=[("lab", "read")]), False),
        (build_account("lab", "fineGrained", scoped=[("lab", "repo.write")]), True),
        (build_account("lab", "fineGrained", scoped=[("lab", "repo.content.read")]), False),
        (build_account("lab", "fineGrained", scoped=[("lab/other", "repo.write")]), False),
    ],
)
def test_the_right_to_create_is_checked_without_creating(hub, user, allowed):
    hub.accounts[TOKEN] = user
    if allowed:
        check_target(PublishTarget("lab/bench"))
    else:
        with pytest.raises(UserError, match="no right to create"):
            check_target(PublishTarget("lab/bench"))
    assert hub.requests
    assert not hub.find_requests(WRITES)


@pytest.mark.parametrize(
    ("token", "message"),
    [("", "needs a token"), ("hf_revoked", "does not accept the token"), ("hf_reader", "no right to write")],
)
def test_a_bad_token_is_explained_and_never_shown(hub, monkeypatch, caplog, token, message):
    hub.repos[REPO], hub.accounts["hf_reader"] = Repo(), build_account(role="read")
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(UserError, match=message) as error:
        check_target(PublishTarget(REPO))
    assert "hf_re" not in str(error.value) + caplog.text


@pytest.mark.parametrize(
    ("repo", "tag"),
    [("bench", None), ("a/b/c", None), ("a/b@v1", None), (REPO, "main"), (REPO, "v 1"), (REPO, "")],
)
def test_a_malformed_target_is_refused(repo, tag):
    with pytest.raises(UserError):
        PublishTarget(repo, tag=tag)
