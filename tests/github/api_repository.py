"""What the stand-in API holds: one repository, with one pull request, its issues and its runs."""

import io
import itertools
import zipfile
from dataclasses import dataclass, field
from datetime import datetime, timezone

REPOSITORY = "example/project"
FORK = "fork/project"
PULL_REQUEST = 7
ACTIONS_BOT = "github-actions[bot]"
WORKFLOW = 55

ROUTES = []


def route(verb, pattern, permission):
    """A handler returns an object, a list to page, (key, list), an address or a ValueError."""
    return lambda handler: ROUTES.append((verb, pattern, permission, handler))


def account(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


@dataclass
class Comment:
    id: int
    author: str | None
    body: str
    written: str = ""


@dataclass
class WorkflowRun:
    id: int
    head: str
    source: str
    event: str = "pull_request"
    status: str = "in_progress"
    conclusion: str | None = None
    attempt: int = 1
    started: datetime = field(default_factory=lambda: datetime.now(timezone.utc))
    jobs: dict[str, dict] = field(default_factory=dict)
    artifacts: list[dict] = field(default_factory=list)

    def describe(self):
        return {
            "id": self.id,
            "workflow_id": WORKFLOW,
            "event": self.event,
            "status": self.status,
            "conclusion": self.conclusion,
            "head_sha": self.head,
            "head_branch": "change",
            "head_repository": {"full_name": self.source},
            "run_attempt": self.attempt,
            "run_started_at": self.started.isoformat(),
            "pull_requests": [],
        }


class Repository:
    origin = url = storage = ""

    def __init__(self):
        self.head = "0" * 40
        self.source = REPOSITORY
        self.draft = False
        self.labels = []
        self.files = []
        self.comments: list[Comment] = []
        self.statuses = []
        self.issues = []
        self.runs: dict[int, WorkflowRun] = {}
        self.blobs = {}
        self._events = []
        self._ids = itertools.count(1000)

    def add_comment(self, author, body):
        self.comments.append(Comment(next(self._ids), author, body, self.tick()))
        return self.comments[-1]

    def tick(self):
        """A clock on which no two events share a second."""
        return datetime.fromtimestamp(next(self._ids), timezone.utc).strftime("%FT%TZ")

    def add_label(self, name):
        self.labels.append(name)
        labelled = {"event": "labeled", "label": {"name": name}, "actor": account("maintainer")}
        self._events.append({"id": next(self._ids), "created_at": self.tick(), **labelled})

    def add_run(self, run_id, **fields):
        self.runs[run_id] = WorkflowRun(
            run_id, **{"head": self.head, "source": self.source} | fields
        )
        return self.runs[run_id]

    def set_job(self, run, name, state, step="Run ci-bench"):
        """`state` is a status, or a conclusion. A job with no step never started."""
        ended = state not in ("queued", "in_progress")
        conclusion = state if ended else None
        steps = [
            {"name": "Set up job", "conclusion": "success"},
            {"name": step, "conclusion": conclusion},
        ]
        earlier = run.jobs.get(name, {})
        run.jobs[name] = {
            "id": earlier.get("id") or next(self._ids),
            "started_at": earlier.get("started_at") or self.tick(),
            "run_attempt": run.attempt,
            "name": name,
            "status": "completed" if ended else state,
            "conclusion": conclusion,
            "steps": steps if step and state != "queued" else [],
        }

    def run_again(self, run, *names):
        """Starts a new attempt of these jobs. The others are listed again, with their old times."""
        run.attempt, run.status = run.attempt + 1, "in_progress"
        for name in names:
            del run.jobs[name]
            self.set_job(run, name, "queued")
        for job in run.jobs.values():
            job.update(id=next(self._ids), run_attempt=run.attempt)

    def add_artifact(self, run, name, packed):
        # GitHub's ids do not always grow, so these never do.
        self.blobs[number := 10**6 - next(self._ids)] = packed
        described = {"id": number, "name": name, "size_in_bytes": len(packed)}
        run.artifacts.insert(0, described | {"created_at": self.tick()})
        return run.artifacts[0]

    def status(self, commit=None, context="ci-bench"):
        wanted = (commit or self.head, context)
        states = [one for one in self.statuses if (one["commit"], one["context"]) == wanted]
        return states[-1]["state"] if states else None

    def describe_pull_request(self):
        return {
            "number": PULL_REQUEST,
            "draft": self.draft,
            "labels": [{"name": name} for name in self.labels],
            "head": {"sha": self.head, "ref": "change", "repo": {"full_name": self.source}},
            "base": {"sha": "1" * 40, "ref": "main", "repo": {"full_name": REPOSITORY}},
        }

    def _describe(self, comment):
        return {
            "id": comment.id,
            "body": comment.body,
            "updated_at": comment.written,
            "user": account(comment.author),
            "url": f"{self.url}/repos/{REPOSITORY}/issues/comments/{comment.id}",
            "html_url": f"{self.origin}/{REPOSITORY}/pull/{PULL_REQUEST}#issuecomment-{comment.id}",
        }

    @route("GET", f"pulls/{PULL_REQUEST}", "pull-requests")
    def _(self, request):
        return self.describe_pull_request()

    @route("GET", "pulls", "pull-requests")
    def _(self, request):
        ours = request.query["head"] == f"{self.source.partition('/')[0]}:change"
        return [self.describe_pull_request()] * ours

    @route("GET", f"pulls/{PULL_REQUEST}/files", "pull-requests")
    def _(self, request):
        return [{"filename": one} if isinstance(one, str) else one for one in self.files[:3000]]

    @route("GET", f"issues/{PULL_REQUEST}/events", "pull-requests")
    def _(self, request):
        return self._events

    @route("GET", f"issues/{PULL_REQUEST}/comments", "pull-requests")
    def _(self, request):
        return [self._describe(comment) for comment in self.comments]

    @route("POST", f"issues/{PULL_REQUEST}/comments", "pull-requests")
    def _(self, request):
        return _misfit(request) or self._describe(
            self.add_comment(request.login, request.sent["body"])
        )

    @route("GET", r"issues/comments/(\d+)", "pull-requests")
    def _(self, request, number):
        return next((self._describe(one) for one in self.comments if one.id == int(number)), None)

    # Write access is enough to edit anyone's comment, so only the client protects them.
    @route("PATCH", r"issues/comments/(\d+)", "pull-requests")
    def _(self, request, number):
        comment = next((one for one in self.comments if one.id == int(number)), None)
        if comment is None or _misfit(request):
            return _misfit(request)
        comment.body, comment.written = request.sent["body"], self.tick()
        return self._describe(comment)

    @route("POST", r"statuses/(\w{40})", "statuses")
    def _(self, request, commit):
        text = request.sent["description"]
        if len(text) > 140 or any(ord(char) > 0xFFFF for char in text):
            return ValueError()
        self.statuses.append(request.sent | {"commit": commit})
        return request.sent

    @route("GET", "issues", "issues")
    def _(self, request):
        return [one for one in self.issues if one["user"]["login"] == request.query["creator"]]

    @route("POST", "issues", "issues")
    def _(self, request):
        number = next(self._ids)
        own = {"number": number, "state": "open", "html_url": f"{self.origin}/issues/{number}"}
        self.issues.append(request.sent | own | {"user": account(request.login)})
        return _misfit(request) or self.issues[-1]

    @route("PATCH", r"issues/(\d+)", "issues")
    def _(self, request, number):
        [issue] = [one for one in self.issues if one["number"] == int(number)]
        issue.update(request.sent)
        return _misfit(request) or issue

    @route("GET", r"actions/runs/(\d+)", "actions")
    def _(self, request, run):
        return self.runs[int(run)].describe() if int(run) in self.runs else None

    @route("GET", f"actions/workflows/{WORKFLOW}/runs", "actions")
    def _(self, request):
        wanted = request.query["head_sha"], request.query["event"]
        runs = [one for one in self.runs.values() if (one.head, one.event) == wanted]
        return "workflow_runs", [one.describe() for one in reversed(runs)]

    @route("GET", r"actions/runs/(\d+)/jobs", "actions")
    def _(self, request, run):
        return "jobs", list(self.runs[int(run)].jobs.values())

    @route("GET", r"actions/runs/(\d+)/artifacts", "actions")
    def _(self, request, run):
        return "artifacts", self.runs[int(run)].artifacts

    @route("GET", r"actions/artifacts/(\d+)/zip", "actions")
    def _(self, request, number):
        return f"{self.storage}/{number}"


def _misfit(request):
    return None if 0 < len(request.sent["body"]) <= 65_536 else ValueError()
