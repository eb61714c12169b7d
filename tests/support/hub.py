"""A Hugging Face Hub on loopback: as much of it as `huggingface_hub` and `datasets` need, without Xet."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import yaml
from support import loopback

TOKEN = "hf_loopbackWriteToken"
REPO = r"(?P<repo>[^/]+/[^/]+)"


def build_account(name="owner", role="write", orgs=(), scoped=()):
    """Return a token's `whoami-v2` response. `orgs` holds (name, role); `scoped`, (name, permission)."""
    scopes = [{"entity": {"name": entity}, "permissions": [right]} for entity, right in scoped]
    return {
        "name": name,
        "orgs": [{"name": org, "roleInOrg": role} for org, role in orgs],
        "auth": {"accessToken": {"role": role, "fineGrained": {"scoped": scopes}}},
    }


class HttpError(Exception):
    def __init__(self, status, message="", code=""):
        self.response = status, {"error": message}, {"X-Error-Message": message, "X-Error-Code": code}


@dataclass
class Repo:
    private: bool = True
    commits: dict = field(default_factory=dict)  # files by path, by commit, oldest first
    tags: dict = field(default_factory=dict)

    def __post_init__(self):
        self.add_commit({".gitattributes": b"*.parquet filter=lfs diff=lfs merge=lfs -text\n"})

    @property
    def head(self):
        return next(reversed(self.commits))

    @property
    def files(self):
        return self.commits[self.head]

    def add_commit(self, files):
        self.commits[hashlib.sha1(repr((list(self.commits), files)).encode()).hexdigest()] = files


@dataclass
class Fault:
    """Fail `times` requests whose `METHOD path` matches. With no status, the connection is cut."""

    pattern: str
    status: int | None = None
    times: int = 1
    is_applied: bool = False  # the request takes effect first
    headers: dict = field(default_factory=dict)


def _build_entry(path, data):
    entry = {"type": "file", "path": path, "rfilename": path, "size": len(data)}
    entry["oid"] = entry["blobId"] = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
    if path.endswith(".parquet"):
        digest = hashlib.sha256(data).hexdigest()
        entry["lfs"] = {"oid": digest, "sha256": digest, "size": len(data), "pointerSize": 130}
    return entry


class Hub(loopback.Server):
    def __init__(self):
        super().__init__(Request)
        self.accounts = {TOKEN: build_account()}
        self.repos, self.objects, self.faults, self.requests = {}, {}, [], []
        self.served_bytes = 0  # bytes of files
        self.lock = threading.Lock()

    def find_requests(self, pattern):
        return [request for request in self.requests if re.match(pattern, request)]

    def get_environment(self, home):
        """Return the environment variables that point a process at this Hub."""
        return {"HF_ENDPOINT": self.url, "HF_TOKEN": TOKEN, "HF_HOME": str(home), "HF_HUB_DISABLE_XET": "1"}


class Request(loopback.Handler):
    def handle_request(self):
        hub, url = self.server, urlsplit(self.path)
        self.query = parse_qs(url.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        line = f"{self.command} {url.path}"
        with hub.lock:
            hub.requests.append(line)
            fault = next((f for f in hub.faults if f.times and re.match(f.pattern, line)), None)
            if not fault or fault.is_applied:
                status, body, headers = self.route_request(line)
            if fault:
                fault.times -= 1
                status, body, headers = fault.status, b"<html>Trouble</html>", fault.headers
        if status:
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def route_request(self, line):
        routes = {
            "GET /api/whoami-v2": self.get_account,
            "POST /api/repos/create": self.create_repo,
            "POST /api/validate-yaml": self.validate_yaml,
            f"GET /api/datasets/{REPO}(/revision/(?P<revision>.+))?": self.get_repo_info,
            f"GET /api/datasets/{REPO}/auth-check/write": self.check_write_access,
            f"GET /api/datasets/{REPO}/tree/(?P<revision>[^/]+)/?(?P<directory>.*)": self.list_tree,
            f"POST /api/datasets/{REPO}/paths-info/(?P<revision>.+)": self.get_paths_info,
            f"POST /api/datasets/{REPO}/preupload/main": self.choose_upload_modes,
            f"POST /api/datasets/{REPO}/commit/main": self.create_commit,
            f"POST /api/datasets/{REPO}/tag/(?P<revision>.+)": self.create_tag,
            rf"POST /datasets/{REPO}\.git/info/lfs/objects/batch": self.request_uploads,
            "PUT /lfs/(?P<oid>.+)": self.upload_object,
            f"(GET|HEAD) /datasets/{REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)": self.download_file,
        }
        try:
            for pattern, handler in routes.items():
                if match := re.fullmatch(pattern, line):
                    response = handler(**{k: unquote(v) for k, v in match.groupdict().items() if v})
                    return response if isinstance(response, tuple) else (200, response, {})
            raise HttpError(404, "No such route")
        except HttpError as error:
            return error.response

    @property
    def user(self):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token and token not in self.server.accounts:
            raise HttpError(401, "Invalid credentials in Authorization header")
        return self.server.accounts.get(token)

    def is_member(self, repo):
        user = self.user
        return user and repo.split("/")[0] in [user["name"], *(org["name"] for org in user["orgs"])]

    def find_commit(self, repo, revision="main"):
        """Return the commit that `revision` names, and its files."""
        stored = self.server.repos.get(repo)
        if not (self.is_member(repo) or (stored and not stored.private)) or not stored:
            raise HttpError(404 if self.user else 401, "Repository not found", "RepoNotFound")
        commit = ({"main": stored.head} | stored.tags).get(revision, revision)
        if commit not in stored.commits:
            raise HttpError(404, "Invalid rev id", "RevisionNotFound")
        return commit, stored.commits[commit]

    def check_write_access(self, repo):
        if not self.is_member(repo) or self.user["auth"]["accessToken"]["role"] == "read":
            raise HttpError(403, "You have read access but not the required permissions")
        return {}

    def get_account(self):
        if not self.user:
            raise HttpError(401, "Invalid username or password.")
        return self.user

    def create_repo(self):
        payload = json.loads(self.body)
        repo = f"{payload['organization']}/{payload['name']}"
        self.check_write_access(repo)
        status = 409 if repo in self.server.repos else 200
        self.server.repos.setdefault(
            repo, Repo(payload.get("visibility") == "private" or "private" in payload)
        )
        return status, {"url": f"{self.server.url}/datasets/{repo}"}, {}

    def validate_yaml(self):
        try:
            yaml.safe_load(json.loads(self.body)["content"].split("---\n")[1])
        except yaml.YAMLError:
            return 400, {"errors": [{"message": "Invalid YAML"}]}, {}
        return {}

    def get_repo_info(self, repo, revision="main"):
        commit, files = self.find_commit(repo, revision)
        siblings = [
            _build_entry(*file) if "blobs" in self.query else {"rfilename": file[0]} for file in files.items()
        ]
        return {"id": repo, "sha": commit, "private": self.server.repos[repo].private, "siblings": siblings}

    def list_entries(self, repo, revision):
        files = self.find_commit(repo, revision)[1]
        parents = sorted({str(parent) for path in files for parent in PurePosixPath(path).parents} - {"."})
        directories = [{"type": "directory", "path": path, "oid": "0" * 40} for path in parents]
        return directories + [_build_entry(*file) for file in files.items()]

    def list_tree(self, repo, revision, directory="."):
        depth = None if self.query.get("recursive", [""])[0].lower() == "true" else 1
        entries = self.list_entries(repo, revision)
        matches = [e for e in entries if PurePosixPath(directory) in PurePosixPath(e["path"]).parents[:depth]]
        if not matches:
            raise HttpError(404, "Entry not found", "EntryNotFound")
        return matches

    def get_paths_info(self, repo, revision):
        return [
            e for e in self.list_entries(repo, revision) if e["path"] in parse_qs(self.body.decode())["paths"]
        ]

    def download_file(self, repo, revision, path):
        commit, files = self.find_commit(repo, revision)
        if path not in files:
            raise HttpError(404, "Entry not found", "EntryNotFound")
        data, status = files[path], 200
        headers = {"X-Repo-Commit": commit, "ETag": f'"{_build_entry(path, data)["oid"]}"'}
        if range_match := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start, size = int(range_match[1]), len(data)
            data, status = data[start : int(range_match[2] or size) + 1], 206
            headers["Content-Range"] = f"bytes {start}-{start + len(data) - 1}/{size}"
        self.server.served_bytes += len(data) * (self.command == "GET")
        return status, data, headers

    def choose_upload_modes(self, repo):
        self.check_write_access(repo)
        payload = json.loads(self.body)
        ignored = (
            payload.get("gitIgnore") or self.find_commit(repo)[1].get(".gitignore", b"").decode()
        ).split()
        files = [
            {
                "path": file["path"],
                "uploadMode": "lfs" if file["path"].endswith(".parquet") else "regular",
                "shouldIgnore": any(map(PurePosixPath(file["path"]).match, ignored)),
            }
            for file in payload["files"]
        ]
        return {"files": files}

    def request_uploads(self, repo):
        self.check_write_access(repo)
        objects = json.loads(self.body)["objects"]
        for item in objects:
            if item["oid"] not in self.server.objects:
                item["actions"] = {"upload": {"href": f"{self.server.url}/lfs/{item['oid']}"}}
        return {"objects": objects}

    def upload_object(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise HttpError(400, "Checksum mismatch")
        self.server.objects[oid] = self.body
        return {}

    def create_commit(self, repo):
        self.check_write_access(repo)
        head, files = self.find_commit(repo)
        files = dict(files)
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header" and value.get("parentCommit", head) != head:
                raise HttpError(412, "A commit has happened since")
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.server.objects[value["oid"]]
            elif kind == "deletedFile":
                del files[value["path"]]
        self.server.repos[repo].add_commit(files)
        head = self.server.repos[repo].head
        return {"commitOid": head, "commitUrl": f"{self.server.url}/datasets/{repo}/commit/{head}"}

    def create_tag(self, repo, revision):
        self.check_write_access(repo)
        tags, name = self.server.repos[repo].tags, json.loads(self.body)["tag"]
        if name in tags:
            raise HttpError(409, "Tag reference exists already")
        tags[name] = self.find_commit(repo, revision)[0]
        return {}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A Hub that this process and its children use, with a token that may write under `owner`."""
    from huggingface_hub import constants

    with Hub() as server:
        for name, value in server.get_environment(tmp_path / "hf").items():
            monkeypatch.setenv(name, value)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "hf" / "token"))
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf" / "hub"))
        yield server


@pytest.fixture
def waits(monkeypatch):
    """Record the waits between retries, in seconds, and skip them."""
    seconds = []
    monkeypatch.setattr("time.sleep", seconds.append)
    return seconds
