"""A small, stateful stand-in for GitHub's API, on loopback."""

import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

REPOSITORY = "example/project"
PULL_REQUEST = 7
ACTIONS_BOT = "github-actions[bot]"
# A token's login, and whether it may write.
TOKENS = {
    "actions-token": (ACTIONS_BOT, True),
    "read-only-token": (ACTIONS_BOT, False),
    "app-token": ("example-app[bot]", True),
    "personal-token": ("maintainer", True),
}
# As on GitHub Enterprise Server, so that a client that drops the base URL's path fails.
_PREFIX = "/api/v3"
_REPOSITORY_PATH = f"{_PREFIX}/repos/{REPOSITORY}"
_FORBIDDEN = 403, {"message": "Resource not accessible by integration"}, {}
_NOT_FOUND = 404, {"message": "Not Found"}, {}


@dataclass
class Comment:
    id: int
    author: str | None
    body: str


@dataclass
class Fault:
    """Spoils the next request with this method. With no status, the connection drops."""

    method: str
    status: int | None = None
    message: str = "Server Error"
    headers: dict[str, str] = field(default_factory=dict)
    applied: bool = False
    """The request takes effect all the same."""
    path: str = ""
    """How the path must end."""


class ApiServer:
    """One repository with one pull request."""

    def __init__(self):
        self.comments: list[Comment] = []
        self.head = "0" * 40
        self.faults: list[Fault] = []
        self.requests: list[tuple[str, str]] = []
        self._ids = itertools.count(1000)
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.api = self
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = self.origin + _PREFIX

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def add_comment(self, author, body):
        self.comments.append(Comment(next(self._ids), author, body))
        return self.comments[-1]

    def take_fault(self, method, path):
        for fault in self.faults:
            if fault.method == method and path.endswith(fault.path):
                self.faults.remove(fault)
                return fault
        return None

    def answer(self, method, path, query, token, sent):
        if token not in TOKENS:
            return 401, {"message": "Bad credentials"}, {}
        login, may_write = TOKENS[token]
        thread = f"{_REPOSITORY_PATH}/issues/{PULL_REQUEST}/comments"
        if (method, path) == ("GET", f"{_PREFIX}/user"):
            return _FORBIDDEN if login.endswith("[bot]") else (200, _user(login), {})
        if (method, path) == ("POST", "/api/graphql"):
            return 200, {"data": {"viewer": {"login": login}}}, {}
        if (method, path) == ("GET", f"{_REPOSITORY_PATH}/pulls/{PULL_REQUEST}"):
            return 200, {"number": PULL_REQUEST, "head": {"sha": self.head}}, {}
        if (method, path) == ("GET", thread):
            return self._page(thread, query)
        edited = re.fullmatch(rf"{_REPOSITORY_PATH}/issues/comments/(\d+)", path)
        if (method, path) != ("POST", thread) and not (method == "PATCH" and edited):
            return _NOT_FOUND
        if not may_write:
            return _FORBIDDEN
        if not 0 < len(sent["body"]) <= 65_536:
            return 422, {"message": "Validation Failed"}, {}
        if method == "POST":
            return 201, self._describe(self.add_comment(login, sent["body"])), {}
        # Write access is enough to edit anyone's comment, so only the client protects them.
        for comment in self.comments:
            if comment.id == int(edited[1]):
                comment.body = sent["body"]
                return 200, self._describe(comment), {}
        return _NOT_FOUND

    def _page(self, path, query):
        size = min(int(query.get("per_page", [30])[0]), 100)
        page = int(query.get("page", [1])[0])
        shown = self.comments[(page - 1) * size : page * size]
        link = f'<{self.origin}{path}?per_page={size}&page={page + 1}>; rel="next"'
        headers = {"Link": link} if page * size < len(self.comments) else {}
        return 200, [self._describe(comment) for comment in shown], headers

    def _describe(self, comment):
        return {
            "id": comment.id,
            "body": comment.body,
            "user": comment.author and _user(comment.author),
            "url": f"{self.origin}{_REPOSITORY_PATH}/issues/comments/{comment.id}",
            "html_url": f"{self.origin}/{REPOSITORY}/pull/{PULL_REQUEST}#issuecomment-{comment.id}",
        }


def _user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        api, url = self.server.api, urlsplit(self.path)
        api.requests.append((self.command, url.path))
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        token = self.headers.get("Authorization", "").rpartition(" ")[2]
        fault = api.take_fault(self.command, url.path)
        if fault is None or fault.applied:
            answer = api.answer(self.command, url.path, parse_qs(url.query), token, sent)
        if fault is None:
            self._send(*answer)
        elif fault.status is not None:
            self._send(fault.status, {"message": fault.message}, fault.headers)

    def _send(self, status, document, headers):
        content = json.dumps(document).encode()
        # GitHub sends these with every answer, a plain 403 included.
        rate = {
            "x-ratelimit-limit": "1000",
            "x-ratelimit-remaining": "900",
            "x-ratelimit-reset": "4000000000",
        }
        self.send_response(status)
        for name, value in {**rate, "Content-Length": str(len(content)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = _serve

    def log_message(self, *_):
        pass
