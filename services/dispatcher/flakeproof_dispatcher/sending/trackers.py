"""Tickets in GitHub Issues and in Jira Cloud."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from flakeproof_dispatcher.clients.github import GitHub
from flakeproof_dispatcher.clients.http import Refused
from flakeproof_dispatcher.clients.jira import ISSUE_KEY, Jira, as_document, as_text, is_done
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.sending import CLOCK_SKEW, Outcome, Sender
from flakeproof_shared.documents import blocks
from flakeproof_shared.messages.actions import Via

LABEL = "flakeproof"
FINGERPRINT = "flakeproof-cause-"


@dataclass(frozen=True)
class GitHubIssues:
    github: GitHub

    def open_among(self, keys: Sequence[str], fingerprint: str) -> str | None:
        for number in keys:
            if (issue := self.github.find(f"/issues/{number}")) and issue["state"] == "open":
                return number
        issue = self.github.holding(FINGERPRINT + fingerprint, "/issues", labels=LABEL)
        return str(issue["number"]) if issue else None


@dataclass(frozen=True)
class JiraProject:
    jira: Jira
    project: str

    def open_among(self, keys: Sequence[str], fingerprint: str) -> str | None:
        known = self.jira.fetch(keys[:100], ["status"]) if keys else []
        jql = f'project = "{self.project}" AND labels = "{FINGERPRINT}{fingerprint}"'
        issues = known + self.jira.search(jql, ["status"])[0]
        return next((each["key"] for each in issues if not is_done(each["fields"]["status"])), None)


def tracker_for(desk: Desk, via: Via, target: str) -> GitHubIssues | JiraProject:
    if via == "jira":
        return JiraProject(desk.connections.jira, target)
    return GitHubIssues(desk.connections.github(target))


class GitHubTicket(Sender):
    def send(self) -> Outcome:
        github, title = self.desk.connections.github(self.content.target), self.content.title
        issue = github.send("POST", "/issues", title=title, body=self.markdown(), labels=[LABEL])
        return Outcome(str(issue["number"]), issue["html_url"])

    def find(self) -> Outcome | None:
        # Not by label: GitHub drops those of a token that may not push.
        since = datetime.fromtimestamp((self.action.doubted or 0) - CLOCK_SKEW, UTC)
        github = self.desk.connections.github(self.content.target)
        issue = github.holding(self.mark, "/issues", state="all", since=f"{since:%FT%TZ}")
        return issue and Outcome(str(issue["number"]), issue["html_url"])


class GitHubFollowUp(Sender):
    def send(self) -> Outcome:
        github, number = (
            self.desk.connections.github(self.content.target),
            self.content.details["ticket"],
        )
        path = f"/issues/{number}/comments"
        comment = github.holding(self.mark, path) or github.send("POST", path, body=self.markdown())
        if "close" in self.content.details and github.get(f"/issues/{number}")["state"] == "open":
            github.send("PATCH", f"/issues/{number}", state="closed", state_reason="not_planned")
        return Outcome(number, comment["html_url"])

    def find(self) -> Outcome | None:
        github, number = (
            self.desk.connections.github(self.content.target),
            self.content.details["ticket"],
        )
        return self.send() if github.holding(self.mark, f"/issues/{number}/comments") else None


class JiraTicket(Sender):
    def cursor(self) -> str:
        """The number of an issue that is older than ours will be."""
        jql = f'project = "{self.content.target}" ORDER BY key DESC'
        newest, _ = self.desk.connections.jira.search(jql, ["labels"], most=1)
        return str(newest[0]["key"].rpartition("-")[2]) if newest else "0"

    def send(self) -> Outcome:
        details = self.content.details
        fields = {
            "project": {"key": self.content.target},
            "issuetype": {"name": details["issue_type"]},
            "summary": self.content.title,
            "description": as_document(self.content.blocks),
            "labels": [LABEL, FINGERPRINT + details["fingerprint"], self.mark],
        }
        return self._outcome(self.desk.connections.jira.post("/issue", fields=fields))

    def find(self) -> Outcome | None:
        jira, project = self.desk.connections.jira, self.content.target
        jira.get("/myself")  # With a bad token, Jira would just show nothing.
        issues = chain(
            jira.search(f'labels = "{self.mark}"', ["labels"])[0],
            jira.after(project, int(self.action.cursor), ["labels"]),
        )
        ours = (each for each in issues if self.mark in each["fields"]["labels"])
        return next(map(self._outcome, ours), None)

    def _outcome(self, issue: Any) -> Outcome:
        if not re.fullmatch(ISSUE_KEY, issue["key"]):
            raise Refused("Jira answered with no issue key")
        return Outcome(issue["key"], self.desk.connections.jira.address_of(issue["key"]))


class JiraFollowUp(Sender):
    def send(self) -> Outcome:
        jira, details = self.desk.connections.jira, self.content.details
        key, note = details["ticket"], ""
        if link := details.get("link"):
            # Jira keeps one link for each `globalId`.
            target = {"url": link, "title": "The run in which it happened again"}
            jira.post(f"/issue/{key}/remotelink", globalId=link, object=target)
        if not self._is_there():
            body = as_document(self.content.blocks + blocks("text", self.mark))
            jira.post(f"/issue/{key}/comment", body=body)
        if "close" in details and not self._close(key):
            note = "no transition that needs no input leads to a closed status; it is still open"
        return Outcome(key, jira.address_of(key), note=note)

    def find(self) -> Outcome | None:
        return self.send() if self._is_there() else None

    def _is_there(self) -> bool:
        comments = self.desk.connections.jira.comments(self.content.details["ticket"])
        return any(self.mark in as_text(each["body"]) for each in comments)

    def _close(self, key: str) -> bool:
        jira = self.desk.connections.jira
        if is_done(jira.get(f"/issue/{key}", fields="status")["fields"]["status"]):
            return True
        ways = [e for e in jira.get(f"/issue/{key}/transitions")["transitions"] if is_done(e["to"])]
        # "Done" would claim that something was fixed.
        ways.sort(key=lambda e: not re.search(r"(?i)won.?t|cancel|reject|invalid|not a", e["name"]))
        for way in ways:
            try:
                jira.post(f"/issue/{key}/transitions", transition={"id": way["id"]})
            except Refused:
                continue
            return True
        return False
