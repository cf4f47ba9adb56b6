"""Comments, reruns, notifications, and decisions for the scorer."""

from datetime import UTC, datetime, timedelta

from flakeproof_dispatcher.clients.http import Later, Refused
from flakeproof_dispatcher.clients.webhook import deliver
from flakeproof_dispatcher.sending import CLOCK_SKEW, Outcome, Sender
from flakeproof_shared.documents import markdown
from flakeproof_shared.messages.feedback import QuarantineDecided


class Ready(Sender):
    def send(self) -> Outcome:
        return Outcome(state="ready", note="nothing was sent; `flakeproof review show` prints it")


class Quarantine(Sender):
    def send(self) -> Outcome:
        """Sent twice, it is the same decision."""
        details, days = self.content.details, self.desk.settings.quarantine.expiry_days
        decided = datetime.fromtimestamp(self.action.decided or self.action.proposed, UTC)
        at = datetime.fromisoformat(details["at"]) if "at" in details else decided
        about = {"repo": self.action.repo, "signatures": self.content.signatures}
        times = {"at": at, "expires": at + timedelta(days)}
        self.desk.pipeline.publish(QuarantineDecided.model_validate(details | about | times))
        return Outcome()

    def find(self) -> Outcome:
        return self.send()


class Comment(Sender):
    def send(self) -> Outcome:
        github, number = (
            self.desk.connections.github(self.content.target),
            self.content.details["number"],
        )
        if ours := self.action.remote:
            try:
                comment = github.send("PATCH", f"/issues/comments/{ours}", body=self.markdown())
                return Outcome(ours, comment["html_url"])
            except Refused as error:
                if error.status != 404:  # Otherwise someone has deleted it.
                    raise
        # Issues share their numbers with pull requests, and a report may name any number.
        pull = github.find(f"/pulls/{number}")
        if not pull or pull["state"] != "open":
            raise Refused("there is no such open pull request")
        comment = github.send("POST", f"/issues/{number}/comments", body=self.markdown())
        return Outcome(str(comment["id"]), comment["html_url"])

    def find(self) -> Outcome | None:
        github, number = (
            self.desk.connections.github(self.content.target),
            self.content.details["number"],
        )
        comment = github.holding(self.mark, f"/issues/{number}/comments")
        return comment and Outcome(str(comment["id"]), comment["html_url"])


class Rerun(Sender):
    def send(self) -> Outcome:
        github, details = self.desk.connections.github(self.content.target), self.content.details
        path = f"/actions/runs/{details['run_id']}"
        run = github.get(path)
        if run["run_attempt"] > int(details["attempt"]):
            return Outcome(url=run["html_url"], note="someone had run it again already")
        if run["status"] != "completed":
            raise Later("the run has not finished")
        if run["conclusion"] not in ("failure", "timed_out"):
            return Outcome(url=run["html_url"], note="it did not fail, so it was not run again")
        github.send("POST", f"{path}/rerun-failed-jobs")
        return Outcome(url=run["html_url"])

    def find(self) -> Outcome | None:
        github, details = self.desk.connections.github(self.content.target), self.content.details
        run = github.get(f"/actions/runs/{details['run_id']}")
        return (
            Outcome(url=run["html_url"]) if run["run_attempt"] > int(details["attempt"]) else None
        )


class SlackMessage(Sender):
    def send(self) -> Outcome:
        slack, content = self.desk.connections.slack, self.content
        edit = self.action.remote
        return Outcome(slack.post(content.target, content.title, content.blocks, self.mark, edit))

    def find(self) -> Outcome | None:
        since = (self.action.doubted or 0) - CLOCK_SKEW
        found = self.action.remote or self.desk.connections.slack.find(
            self.content.target, self.mark, since
        )
        return Outcome(found) if found else None


class Webhook(Sender):
    def send(self) -> Outcome:
        settings, action = self.desk.settings, self.action
        route = settings.notify.get(self.content.target)
        is_rerun = action.kind == "rerun"
        url = (
            settings.destinations(action.repo).rerun_webhook
            if is_rerun
            else route and route.webhook
        )
        if not url:
            raise Refused("the webhook is no longer in the settings")
        details = dict(self.content.details)
        told = {"title": self.content.title, "body": markdown(self.content.blocks)}
        payload = {
            "type": f"flakeproof.{details.pop('event', action.kind)}",
            "timestamp": datetime.fromtimestamp(action.proposed, UTC).isoformat(),
            "data": {"repo": action.repo, **told, **details},
        }
        secret = settings.secret("webhook_secret").strip()
        deliver(self.desk.connections.webhook(url), secret, self.mark, payload)
        return Outcome()

    def find(self) -> Outcome:
        return Outcome(note="no answer came, and a webhook cannot be asked; it is not sent again")
