"""What every page has around it: the repository, the navigation and the viewer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse

from flakeproof_api.backend import Text
from flakeproof_api.dashboard.rendering import render
from flakeproof_api.dashboard.sessions import Session, Viewer
from flakeproof_api.read_model import actions, runs
from flakeproof_api.read_model.paging import Paging
from flakeproof_api.read_model.store import ReadModel, Store

_NOTICES = {
    "approve": "Approved.",
    "reject": "Rejected.",
    "late": "Your decision is stored. The dispatcher has yet to take it up.",
    "add": "Sent. The test will be on the list in a moment.",
    "release": "Sent. The test will leave the list in a moment.",
    "relabel": "Sent. The verdict will change in a moment.",
    "repair": "The repair is queued. Its result will appear on this page.",
}


@dataclass(frozen=True)
class Frame:
    store: Store
    repo: str
    """Empty if the viewer may see none yet."""
    values: dict[str, object]

    def show(self, template: str, **values: object) -> HTMLResponse:
        return render(template if self.repo else "welcome", 200, None, **self.values, **values)


@dataclass(frozen=True)
class Visit:
    request: Request
    session: Session
    repo: str | None

    @contextmanager
    def frame(self, model: ReadModel, repo: str | None = None) -> Iterator[Frame]:
        """With no repository named, it is the one that ran last."""
        grant, request = self.session.grant, self.request
        with model.reading() as store:
            known = runs.repositories(store, grant.repos, Paging(500)).items
            latest = max(known, key=lambda each: str(each.last_run or ""), default=None)
            repo = repo or self.repo or (latest.repo if latest else "")
            row = store.first(store.repositories, repo=repo) if grant.covers(repo) else None
            if repo and row is None:
                raise HTTPException(404, "no repository of that name has results that you may see")
            values = {
                "repo": repo,
                "repos": [each.repo for each in known],
                "changes": changes(store, repo),
                "waiting": actions.waiting(store, repo),
                "viewer": grant,
                "may_review": "review" in grant.scopes,
                "form_key": self.session.form_key,
                "theme": request.cookies.get("flakeproof_theme"),
                "notice": _NOTICES.get(request.query_params.get("done", "")),
                "query": {k: v for k, v in request.query_params.items() if k != "done"},
                "path": request.url.path,
            }
            yield Frame(store, repo, values)


def changes(store: Store, repo: str) -> int:
    """It grows with every message about the repository."""
    row = store.first(store.repositories, repo=repo)
    return int(row.changes) if row else 0


async def _visit(request: Request, session: Viewer, repo: Text = None) -> Visit:
    return Visit(request, session, repo)


Visitor = Annotated[Visit, Depends(_visit)]
