"""A stateful stand-in for GitHub's API, on loopback: HTTP, tokens, paging, faults and lag."""

import copy
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.github.api_repository import ACTIONS_BOT, REPOSITORY, ROUTES, Repository, account

# A token's login, and whether it may write.
TOKENS = {
    "actions-token": (ACTIONS_BOT, True),
    "read-only-token": (ACTIONS_BOT, False),
    "app-token": ("example-app[bot]", True),
    "personal-token": ("maintainer", True),
}
# As on GitHub Enterprise Server, so that a client that drops the base URL's path fails.
_PREFIX = "/api/v3"
_FORBIDDEN = 403, {"message": "Resource not accessible by integration"}, {}
_NOT_FOUND = 404, {"message": "Not Found"}, {}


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


@dataclass
class Lag:
    """Answers some of the coming reads of one address from how things stood earlier."""

    path: str
    past: Repository
    stale: list[bool]
    """For each coming read, whether it is stale. A fresh reply can be followed by a stale one."""


@dataclass
class Request:
    login: str
    query: dict
    sent: dict | None


class ApiServer(Repository):
    def __init__(self):
        super().__init__()
        self.faults: list[Fault] = []
        self.lags: list[Lag] = []
        self.documents: dict[str, object] = {}
        """Further things to read, by their address. A number stands for that HTTP status."""
        self.requests: list[tuple[str, str]] = []
        self.withheld: set[str] = set()
        """Permissions that the job lacks, such as `statuses`."""
        self.tokens_sent_to_storage = []
        self._servers = [ThreadingHTTPServer(("127.0.0.1", 0), one) for one in (_Api, _Storage)]
        self.origin, self.storage = (f"http://127.0.0.1:{one.server_port}" for one in self._servers)
        self.url = self.origin + _PREFIX

    def __enter__(self):
        for server in self._servers:
            server.api = self
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def take_fault(self, method, path):
        for fault in self.faults:
            if fault.method == method and path.endswith(fault.path):
                self.faults.remove(fault)
                return fault
        return None

    def snapshot(self):
        """How things stand now, for a `Lag` to answer from."""
        past = Repository()
        names = vars(past).keys() - {"_ids"}
        vars(past).update({name: copy.deepcopy(getattr(self, name)) for name in names})
        past.origin, past.url, past.storage = self.origin, self.url, self.storage
        return past

    def _seen_by(self, method, path):
        for lag in self.lags:
            if method == "GET" and path.endswith(lag.path) and lag.stale:
                return lag.past if lag.stale.pop(0) else self
        return self

    def answer(self, method, path, query, token, sent):
        if token not in TOKENS:
            return 401, {"message": "Bad credentials"}, {}
        login, may_write = TOKENS[token]
        if (method, path) == ("GET", f"{_PREFIX}/user"):
            return _FORBIDDEN if login.endswith("[bot]") else (200, account(login), {})
        if (method, path) == ("POST", "/api/graphql"):
            return 200, {"data": {"viewer": {"login": login}}}, {}
        if method == "GET" and (own := path.removeprefix(_PREFIX)) in self.documents:
            document = self.documents[own]
            if isinstance(document, int):
                return document, {"message": "Not for this token"}, {}
            return self._wrap(method, path, query, document)
        for verb, pattern, permission, handler in ROUTES:
            found = re.fullmatch(f"{_PREFIX}/repos/{REPOSITORY}/{pattern}", path)
            if verb == method and found:
                if permission in self.withheld or (method != "GET" and not may_write):
                    return _FORBIDDEN
                state = self._seen_by(method, path)
                document = handler(state, Request(login, query, sent), *found.groups())
                return self._wrap(method, path, query, document)
        return _NOT_FOUND

    def _wrap(self, method, path, query, document):
        if document is None:
            return _NOT_FOUND
        if isinstance(document, ValueError):
            return 422, {"message": "Validation Failed"}, {}
        if isinstance(document, str):
            return 302, {}, {"Location": document}
        if isinstance(document, dict):
            return 201 if method == "POST" else 200, document, {}
        under, items = document if isinstance(document, tuple) else (None, document)
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        shown = items[(page - 1) * size : page * size]
        link = f'<{self.origin}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        headers = {"Link": link} if page * size < len(items) else {}
        return 200, {"total_count": len(items), under: shown} if under else shown, headers


class _Handler(BaseHTTPRequestHandler):
    def _send(self, status, content, headers):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(content)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class _Storage(_Handler):
    def do_GET(self):
        api = self.server.api
        api.tokens_sent_to_storage += self.headers.get_all("Authorization", [])
        self._send(200, api.blobs[int(self.path[1:])], {})


class _Api(_Handler):
    def _serve(self):
        api, url = self.server.api, urlsplit(self.path)
        api.requests.append((self.command, url.path))
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        token = self.headers.get("Authorization", "").rpartition(" ")[2]
        fault = api.take_fault(self.command, url.path)
        if fault is None or fault.applied:
            answer = api.answer(self.command, url.path, dict(parse_qsl(url.query)), token, sent)
        if fault is None:
            self._send_json(*answer)
        elif fault.status is not None:
            self._send_json(fault.status, {"message": fault.message}, fault.headers)

    def _send_json(self, status, document, headers):
        # GitHub sends these with every answer, a plain 403 included.
        rate = {
            "x-ratelimit-limit": "1000",
            "x-ratelimit-remaining": "900",
            "x-ratelimit-reset": "4000000000",
        }
        self._send(status, json.dumps(document).encode(), rate | headers)

    do_GET = do_POST = do_PATCH = _serve
