"""A fix's branch and pull request, from the push to the merge. Nothing here merges."""

from functools import cached_property
from typing import Any

from flakeproof_dispatcher.clients.git import BRANCH_PREFIX, Git
from flakeproof_dispatcher.clients.github import GitHub, web_address
from flakeproof_dispatcher.clients.http import InDoubt, Later, Refused
from flakeproof_dispatcher.sending import Outcome, Sender
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.feedback import FixMerged
from flakeproof_shared.messages.follow_ups import ProofRequested, PullRequestEnded


class PullRequest(Sender):
    def send(self) -> Outcome:
        if found := self.find():
            return found
        commit = self._commit()
        if isinstance(commit, Outcome):
            return commit
        known = self._github.find(f"/branches/{self._branch}")
        if self._branch == self._base or (known and known["protected"]):
            raise Refused(f"{self._branch} is a default or protected branch")
        if known and known["commit"]["sha"] != commit:
            raise Refused(f"{self._branch} holds someone else's commits")
        if not known:
            self.action = self.desk.actions.save(self.action, cursor=commit)
            self._git.move(self._branch, "", commit)
        try:
            about = {"title": self.content.title, "body": self.markdown()}
            pull = self._github.send("POST", "/pulls", head=self._branch, base=self._base, **about)
        except InDoubt:
            raise
        except (Refused, Later) as error:
            # GitHub also answers 422 when the branch has its pull request already.
            if isinstance(error, Refused) and error.status == 422 and (found := self.find()):
                return found
            self.clean_up()
            raise
        return Outcome(str(pull["number"]), pull["html_url"])

    def find(self) -> Outcome | None:
        head = f"{self.content.target.partition('/')[0]}:{self._branch}"
        pull = next(self._github.each("/pulls", head=head, state="all"), None)
        return pull and Outcome(str(pull["number"]), pull["html_url"])

    def clean_up(self) -> None:
        """Only while the branch holds our commit and no other."""
        if self.action.cursor and self._git.tip_of(self._branch) == self.action.cursor:
            self._git.move(self._branch, self.action.cursor, "")

    def if_stale(self) -> Outcome | None:
        """Spares a person the review of a fix that has to be proven again."""
        commit = self._commit()
        return commit if isinstance(commit, Outcome) else None

    def if_ended(self) -> Outcome | None:
        """Also feeds that back."""
        pull = self._github.get(f"/pulls/{self.action.remote}")
        if pull["state"] == "open":
            return None
        merged, at = bool(pull["merged_at"]), pull["merged_at"] or pull["closed_at"]
        details, publish = self.content.details, self.desk.pipeline.publish
        about: dict[str, Any] = {"repo": self.action.repo, "test_id": details["test_id"], "at": at}
        publish(PullRequestEnded(**about, commit=details["commit"], merged=merged))
        if merged and self.content.patch:
            publish(FixMerged(**about, commit=pull["merge_commit_sha"]))
        return Outcome(self.action.remote, self.action.url, "merged" if merged else "closed")

    def _commit(self) -> str | Outcome:
        """On top of the commit that was proven, if that proof still holds for the base."""
        details, tip = self.content.details, self._git.fetch(self._base)
        why = "it was proven at a commit that is not on the default branch"
        if proven := self._git.in_history(details["commit"], tip):
            what = "Fix a flaky test" if self.content.patch else "Update screenshot baselines"
            # A test's name could hold words that GitHub obeys in a commit message.
            message = f"{what}\n\nFlakeproof-Test: {details['test_id']}\n"
            commit = self._git.commit(proven, self.content, message, int(self.action.proposed))
            if not self._git.changed(proven, commit) & self._git.changed(proven, tip):
                return commit
            why = "its files have changed since"
        if not self.content.patch:
            return Outcome(state="superseded", note=why)
        test = {"test_id": details["test_id"], "name": details["name"], "patch": self.content.patch}
        self.desk.pipeline.publish(ProofRequested(repo=self.action.repo, commit=tip, **test))
        return Outcome(state="superseded", note=f"{why}; it is being proven again at {tip[:12]}")

    @property
    def _branch(self) -> str:
        return f"{BRANCH_PREFIX}fix-{self.action.action_id}"

    @property
    def _github(self) -> GitHub:
        return self.desk.connections.github(self.content.target)

    @cached_property
    def _base(self) -> str:
        return str(self._github.get("")["default_branch"])

    @cached_property
    def _git(self) -> Git:
        settings = self.desk.settings
        url = f"{web_address(settings, self.content.target)}.git"
        return Git(
            settings.data_dir / "fixes" / digest(url), url, settings.secret("github_token").strip()
        )
