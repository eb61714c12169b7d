"""The Hub repo that a dataset is published to, and the checks that it may be written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from huggingface_hub import HfApi, errors, get_token

from visverify.dataset.card import is_user_document
from visverify.dataset.hub import Repo, call_hub_api, find_repo, is_repo_id, set_api_timeout
from visverify.dataset.read import parse_manifest
from visverify.exceptions import UserError
from visverify.manifest import CARD, CROISSANT_FILE, LICENSE_FILE, MANIFEST, QUESTIONS

_TAG = re.compile(r"(?!main$)\w+([.-]\w+)*", re.ASCII)


@dataclass(frozen=True)
class PublishTarget:
    repo: str
    public: bool = False
    tag: str | None = None
    overwrite: bool = False  #: replace files that visverify did not publish
    allowed_licenses: Sequence[str] = ()  #: licence texts that `public` accepts besides the open ones

    def __post_init__(self) -> None:
        if not is_repo_id(self.repo):
            raise UserError(f"repo={self.repo!r} is not a Hub repo id; write it as OWNER/NAME")
        if self.tag is not None and not _TAG.fullmatch(self.tag):
            raise UserError(f"tag={self.tag!r} is not valid; use a name such as v1.0, other than `main`")


def check_target(target: PublishTarget) -> None:
    """Raise UserError if the token cannot write `target`, or a push must not change it. Writes nothing."""
    set_api_timeout()
    if not get_token():
        raise UserError(f"{target.repo}: publishing needs a token; set HF_TOKEN, or run `hf auth login`")
    repo = call_hub_api(target.repo, lambda: find_repo(target.repo))
    if not call_hub_api(
        target.repo, lambda: _can_write_repo(repo) if repo else _can_create_repo(target.repo)
    ):
        action = "write to" if repo else "create"
        raise UserError(
            f"{target.repo}: the token has no right to {action} this repo; "
            "set HF_TOKEN to a write token of its owner"
        )
    if repo:
        check_repo(target, repo, [CARD, LICENSE_FILE, CROISSANT_FILE, MANIFEST, QUESTIONS])


def check_repo(target: PublishTarget, repo: Repo, upload_paths: Sequence[str]) -> set[str]:
    """Return the paths in `repo` that visverify published, and so may replace or delete.

    Raises UserError if the visibility of `repo` differs from `target.public`. Without `target.overwrite`,
    also raises if `repo` holds another dataset, or another's file at one of `upload_paths`.
    """
    _check_visibility(target, repo)
    managed_paths = _find_managed_paths(repo)
    conflicts = (repo.files.keys() & upload_paths) - managed_paths
    if not managed_paths:
        conflicts |= {path for path in repo.files if not path.startswith((".git", LICENSE_FILE))}
    if conflicts and not target.overwrite:
        raise UserError(
            f"{target.repo}: holds files that this visverify did not publish, such as {min(conflicts)}; "
            "choose another repo, or run `visverify publish` with --overwrite"
        )
    return managed_paths


def _find_managed_paths(repo: Repo) -> set[str]:
    data = repo.open(MANIFEST).read() if MANIFEST in repo.files else b"{}"
    try:
        manifest = parse_manifest(f"{repo.id}/{MANIFEST}", data)
    except UserError:  # An invalid manifest lists no file.
        return set()
    if not manifest:
        return set()
    documents = repo.files.keys() & {LICENSE_FILE, CROISSANT_FILE}
    generated = {name for name in documents if not is_user_document(name, repo.open(name).read())}
    return repo.files.keys() & {*manifest.shards, CARD, MANIFEST, QUESTIONS, *generated}


def _check_visibility(target: PublishTarget, repo: Repo) -> None:
    if not repo.private and not target.public:
        raise UserError(f"{repo.id}: this repo is public; to push to it, add --public (or `public=true`)")
    if repo.private and target.public:
        raise UserError(
            f"{repo.id}: this repo is private, and making it public would show its earlier commits too; "
            "do that in its settings on the Hub, publish to a new repo, or drop --public"
        )


def _can_write_repo(repo: Repo) -> bool:
    try:
        HfApi().auth_check(repo.id, repo_type="dataset", write=True)
    except errors.HfHubHTTPError as error:
        if error.response.status_code not in (401, 403, 404):
            raise
        return error.response.status_code == 404  # This Hub lacks the endpoint, so the push decides.
    return True


def _can_create_repo(repo_id: str) -> bool:
    """Return whether the token's role and scopes allow creating `repo_id`. No Hub endpoint tells."""
    user, owner = HfApi().whoami(), repo_id.partition("/")[0].lower()
    token = user.get("auth", {}).get("accessToken", {})
    writers = [user, *(org for org in user.get("orgs", []) if org.get("roleInOrg") != "read")]
    if token.get("role") == "read" or owner not in [writer["name"].lower() for writer in writers]:
        return False
    return token.get("role") != "fineGrained" or any(
        scope["entity"].get("name", "").lower() == owner and "repo.write" in scope["permissions"]
        for scope in token.get("fineGrained", {}).get("scoped", [])
    )
