"""The real scorer, classifier and dispatcher in one process, with a clock that a test moves."""

import time
from datetime import UTC, datetime
from itertools import count

from flakeproof_classifier.classifying import Classifier
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.dispatching import Dispatcher
from flakeproof_ingest.recording import bundle_of, record
from flakeproof_scorer.scoring import Scoring
from flakeproof_scorer.store import open_store
from flakeproof_shared import subjects
from flakeproof_shared.database.outbox import send_outbox
from flakeproof_shared.messages.actions import ActionChanged, ActionReviewed
from flakeproof_shared.messages.feedback import FEEDBACK
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.public import KINDS
from flakeproof_shared.messages.runs import ResultsReported
from flakeproof_shared.messages.verdicts import RunScored
from flakeproof_shared.settings import Settings
from tests.support import github_api, jira_api, slack_api

REPO = "shop"
MISSING = "NameError: name 'total' is not defined"
REFUSED = "ConnectionRefusedError: [Errno 111] Connection refused"
TESTS = [f"tests.test_cart::test_{letter}" for letter in "abcdefghij"]


class World:
    def __init__(self, folder, github, jira, slack):
        self.folder, self.github, self.jira, self.slack = folder, github, jira, slack
        self.now, self.published, self.forwarded, self.public = time.time(), [], [], []
        self._runs = count(1)

    def start(self, places=None, **settings):
        """Again, it is a restart."""
        defaults = {
            "data_dir": self.folder,
            "autonomy": "autonomous",
            "digest_hour": (time.gmtime().tm_hour + 12) % 24,
            "dispatch": {REPO: {"github": github_api.SLUG, **(places or {})}},
            "github_url": f"{self.github.url}/api/v3",
            "github_token": github_api.TOKEN,
            "jira_url": self.jira.url,
            "jira_user": jira_api.USER,
            "jira_token": jira_api.TOKEN,
            "slack_url": f"{self.slack.url}/api",
            "slack_token": slack_api.TOKEN,
            "webhook_secret": slack_api.WEBHOOK_SECRET,
        }
        self.settings = Settings(**defaults | settings)
        self.desk = Desk(self.settings, self, lambda: self.now)
        self.dispatcher = Dispatcher(self.desk)
        self._history = open_store(self.settings)
        self._scoring = Scoring(self._history, self.settings)
        return self

    def redact(self, texts):
        return [text.replace("hunter2", "<SECRET:0a1b2c3d>") for text in texts]

    def forward(self, subject, body, headers):
        self.forwarded.append((subject, body.read(), headers))

    def publish(self, message):
        self.published.append(message)
        if type(message) in FEEDBACK.values():
            self._scoring.store(message)

    def run(self, failures=None, tests=TESTS, deliver=True, **details):
        """`failures` maps names to messages. By default, each run is a new commit on main."""
        number, failures = next(self._runs), failures or {}
        self.now += 1
        results = [
            {"name": name, "outcome": "failed", "message": failures[name]}
            if name in failures
            else {"name": name, "outcome": "passed"}
            for name in tests
        ]
        where = {"run_id": number, "commit": f"c{number}", "branch": "main", "timestamp": self.now}
        event = ResultsReported(**where | details, results=results)
        self._scoring.store(record(REPO, bundle_of(event), ""))
        self._judge(deliver)
        return event.run_id

    def log(self, verdict, run_id, **details):
        said = {"evidence": ["It failed (line 3): some words"], "excerpt": "3: some words"}
        where = {"commit": f"c{run_id}", "branch": "main", "attempt": 1, "job": "build"}
        self.now += 1
        known = {"category": "infra", "next_action": "Mend it.", "variant": "", "started": self.now}
        self.hear(
            LogJudged(
                repo=REPO, run_id=str(run_id), verdict=verdict, **said | known | where | details
            )
        )

    def hear(self, message):
        self.dispatcher.note(message.repo, [(message, self.now)])

    def _judge(self, deliver=True):
        def take(subject, body):
            if subject.startswith(subjects.SCORED):
                message = Classifier(self.settings, self).classify(RunScored.parse(body))
            else:
                message = KINDS[subject.split(".")[3]].parse(body)
            self.public.append(message)
            if deliver:
                self.hear(message)

        self._scoring.judge(self.now)
        send_outbox(self._history, lambda batch: [take(*each) for each in batch])

    def wait(self, seconds=61, rounds=3):
        """Some rounds now, and some when that time has passed."""
        for pause in (0, seconds):
            self.now += pause
            for _ in range(rounds):
                self._judge()
                self.dispatcher.act()
                self.dispatcher.do_chores()

    @property
    def ledger(self):
        return [each for each in self.published if isinstance(each, ActionChanged)]

    def actions(self, *kinds):
        latest = {each.action_id: each for each in self.ledger}
        return [each for each in latest.values() if not kinds or each.kind in kinds]

    def states(self, *kinds):
        return [each.state for each in self.actions(*kinds)]

    def decide(self, action, decision="approve"):
        self.now += 1
        review = ActionReviewed(
            **action.model_dump(include={"repo", "action_id", "content_hash"}),
            decision=decision,
            by="reviewer",
            at=datetime.fromtimestamp(self.now, UTC),
        )
        self.dispatcher.decide(review)
        return review
