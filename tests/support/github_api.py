"""One repository on GitHub Enterprise, from its OpenAPI description, with a real git remote."""

import os
import subprocess
from base64 import b64encode
from itertools import count
from urllib.parse import urlencode

from tests.support.stand_in import UPSTREAM_WORDS, StandIn, route, stamp

SLUG, TOKEN = "acme/shop", "stand-in-github-credential"
REPO = f"/api/v3/repos/{SLUG}"
NOT_FOUND, INVALID = (404, {"message": UPSTREAM_WORDS}), (422, {"message": UPSTREAM_WORDS})


def git(folder, *words, **options):
    identity = ["-c", "user.name=test", "-c", "user.email=test@flakeproof.invalid"]
    command = ["git", *identity, *map(str, words)]
    return subprocess.check_output(command, cwd=folder, text=True, **options).strip()


def rate_limit(reset):
    headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(reset)}
    return 403, {"message": f"API rate limit exceeded. {UPSTREAM_WORDS}"}, headers


class GitHubApi(StandIn):
    page_size = 2
    """Smaller than GitHub's, so that every list has pages."""
    filtered_runs = 1000

    def __init__(self, root):
        super().__init__()
        self.root, self.bare = root, root / f"{SLUG}.git"
        self.issues, self.comments, self.runs, self.files = {}, {}, {}, {}
        self.protected, self._ids = [], count(1000)

    def host(self, checkout):
        git(checkout, "clone", "-q", "--bare", ".", self.bare)
        git(self.bare, "config", "http.receivepack", "true")

    def branches(self):
        listed = git(self.bare, "for-each-ref", "--format=%(refname:short) %(objectname)")
        return dict(line.split() for line in listed.splitlines())

    @property
    def tickets(self):
        return [each for each in self.issues.values() if "pull_request" not in each]

    @property
    def pulls(self):
        return [each for each in self.issues.values() if "pull_request" in each]

    def add_issue(self, **fields):
        number = len(self.issues) + 1
        made = {"number": number, "state": "open", "labels": [], "updated_at": stamp()}
        self.issues[number] = made | {"html_url": f"{self.url}/{SLUG}/issues/{number}"} | fields
        return self.issues[number]

    def add_pull(self, head="feature", **fields):
        ended = dict.fromkeys(("merged_at", "closed_at", "merge_commit_sha"))
        return self.add_issue(pull_request={}, head={"ref": head}, **ended, **fields)

    def add_run(self, number, jobs=(), artifacts=(), **fields):
        """A job is name, attempt, conclusion, time and log. An artifact is name, time and zip."""
        run = self.runs[number] = {
            **{"id": number, "run_attempt": 1, "status": "completed", "conclusion": "failure"},
            **{"event": "push", "head_branch": "main", "head_sha": f"{number:040x}"},
            **{"created_at": stamp(), "updated_at": stamp(), "pull_requests": []},
            **{key: {"id": 1, "full_name": SLUG} for key in ("repository", "head_repository")},
            **{"html_url": f"{self.url}/{SLUG}/actions/runs/{number}", "head_commit": None},
            **{"jobs": [], "artifacts": [], **fields},
        }
        for name, attempt, conclusion, at, log in jobs:
            job = {"name": name, "run_attempt": attempt, "conclusion": conclusion}
            run["jobs"].append(job | self._file(at, log))
        for name, at, data in artifacts:
            artifact = {"name": name, "expired": data is None, "size_in_bytes": len(data or "")}
            run["artifacts"].append(artifact | self._file(at, data))
        return run

    def _file(self, at, data):
        self.files[number := next(self._ids)] = data
        return {"id": number, "created_at": stamp(at)}

    def refusal(self, request):
        login = b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        wanted = f"Basic {login}" if ".git/" in request.path else f"Bearer {TOKEN}"
        if request.path.startswith("/signed/"):
            wanted = None
        if request.headers["Authorization"] != wanted or not request.headers["User-Agent"]:
            return 401, {"message": f"Bad credentials. {UPSTREAM_WORDS}"}
        return None

    def _page(self, request, items, under=None):
        page, size = int(request.query.get("page", 1)), self.page_size
        chosen = items[(page - 1) * size : page * size]
        following = f"{self.url}{request.path}?{urlencode(request.query | {'page': page + 1})}"
        links = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
        return 200, {"total_count": len(items), under: chosen} if under else chosen, links

    @route("*", rf"/{SLUG}\.git/.*")
    def smart_http(self, request):
        variables = {
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": request.path,
            "QUERY_STRING": urlencode(request.query),
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": request.headers["Content-Encoding"] or "",
        }
        said = subprocess.check_output(
            ["git", "http-backend"], env=os.environ | variables, input=request.data
        )
        head, _, body = said.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(headers.pop("Status", "200")[:3]), body, headers

    @route("GET", REPO)
    def repository(self, request):
        return 200, {
            "full_name": SLUG,
            "default_branch": git(self.bare, "branch", "--show-current"),
        }

    @route("GET", f"{REPO}/branches/(.+)")
    def branch(self, request, name):
        if sha := self.branches().get(name):
            return 200, {"name": name, "commit": {"sha": sha}, "protected": name in self.protected}
        return NOT_FOUND

    @route("GET", f"{REPO}/pulls")
    def list_pulls(self, request):
        owner, _, ref = request.query["head"].partition(":")
        found = [e for e in self.pulls if (owner, e["head"]["ref"]) == ("acme", ref)]
        return self._page(request, self._in_state(request, found))

    @route("POST", f"{REPO}/pulls")
    def create_pull(self, request):
        given = request.json
        is_open = any(
            e["head"]["ref"] == given["head"] and e["state"] == "open" for e in self.pulls
        )
        if is_open or not {given["head"], given["base"]} <= self.branches().keys():
            return INVALID
        return 201, self.add_pull(**given)

    @route("GET", rf"{REPO}/(pulls|issues)/(\d+)")
    def one(self, request, kind, number):
        found = self.issues.get(int(number))
        return (
            (200, found) if found and (kind == "issues" or "pull_request" in found) else NOT_FOUND
        )

    @route("GET", f"{REPO}/issues")
    def list_issues(self, request):
        labels = set(filter(None, request.query.get("labels", "").split(",")))
        found = [
            each
            for each in reversed(self.issues.values())
            if labels <= set(each["labels"])
            and each["updated_at"] >= request.query.get("since", "")
        ]
        return self._page(request, self._in_state(request, found))

    def _in_state(self, request, issues):
        return [e for e in issues if request.query.get("state", "open") in ("all", e["state"])]

    @route("POST", f"{REPO}/issues")
    def create_issue(self, request):
        given = request.json
        if not 0 < len(given["title"]) <= 256 or len(given["body"]) > 65_536:
            return INVALID
        return 201, self.add_issue(**given)

    @route("PATCH", rf"{REPO}/issues/(\d+)")
    def update_issue(self, request, number):
        self.issues[int(number)].update(request.json)
        return 200, self.issues[int(number)]

    @route("*", rf"{REPO}/issues/(\d+)/comments")
    def comments_of(self, request, number):
        if int(number) not in self.issues:
            return NOT_FOUND
        if request.method == "GET":
            return self._page(
                request, [e for e in self.comments.values() if e["on"] == int(number)]
            )
        made = {"id": next(self._ids), "on": int(number), "body": request.json["body"]}
        self.comments[made["id"]] = made | {"html_url": f"{self.url}/{SLUG}/issues/{number}"}
        return 201, self.comments[made["id"]]

    @route("PATCH", rf"{REPO}/issues/comments/(\d+)")
    def update_comment(self, request, number):
        if int(number) not in self.comments:
            return NOT_FOUND
        self.comments[int(number)].update(request.json)
        return 200, self.comments[int(number)]

    @route("GET", f"{REPO}/actions/runs")
    def list_runs(self, request):
        first, _, last = request.query["created"].removeprefix(">=").partition("..")
        runs = sorted(self.runs.values(), key=lambda run: run["created_at"], reverse=True)
        found = [
            run
            for run in runs
            if first <= run["created_at"] <= (last or "9")
            and run["status"] == request.query["status"]
        ]
        return self._page(request, found[: self.filtered_runs], "workflow_runs")

    @route("GET", rf"{REPO}/actions/runs/(\d+)(?:/(jobs|artifacts))?")
    def run(self, request, number, part):
        if not (run := self.runs.get(int(number))):
            return NOT_FOUND
        if not part:
            return 200, run
        is_all = part == "artifacts" or request.query.get("filter") == "all"
        items = [each for each in run[part] if is_all or each["run_attempt"] == run["run_attempt"]]
        return self._page(request, items, part)

    @route("POST", rf"{REPO}/actions/runs/(\d+)/rerun-failed-jobs")
    def rerun(self, request, number):
        run = self.runs[int(number)]
        if run["status"] != "completed":
            return 403, {"message": UPSTREAM_WORDS}
        run.update(run_attempt=run["run_attempt"] + 1, status="queued", conclusion=None)
        return 201, {}

    @route("GET", rf"{REPO}/actions/(?:jobs|artifacts)/(\d+)/(?:logs|zip)")
    def download(self, request, number):
        if self.files[int(number)] is None:
            return 410, {"message": UPSTREAM_WORDS}
        return 302, b"", {"Location": f"{self.url}/signed/{number}?signature=1"}

    @route("GET", r"/signed/(\d+)")
    def signed(self, request, number):
        return 200, self.files[int(number)]
