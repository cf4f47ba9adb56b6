"""One workload twice: undisturbed on one process a service, and on replicas under faults."""

import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain

from flakeproof.demo.shop_ci import builds
from flakeproof.stack import SERVICES
from tests.faults import injection, outcome, workload
from tests.faults.fleet import PATIENCE, Fleet
from tests.support import github_api, jira_api, slack_api
from tests.support.nats_cluster import nats_cluster
from tests.support.processes import eventually

_JUDGING = [name for name in SERVICES if name not in ("healer", "dispatcher")]
_TICKETED = ("jira", "github")


@dataclass(frozen=True)
class Plan:
    faults: dict
    runs: dict
    """For each repository."""
    tests: int
    outage: float
    quiet_seconds: float
    """Longer than the time between two sweeps."""
    one_by_one: bool
    """Shuffle the faults, and let the system catch up after each, to time that."""
    constants: dict = field(default_factory=dict)


@dataclass
class Findings:
    rows: list = field(default_factory=list)
    """For each fault: its name, reports accepted, tries refused, and seconds to catch up."""
    counts: dict = field(default_factory=dict)
    problems: list = field(default_factory=list)

    def expect(self, what, found, wanted):
        if found != wanted:
            self.problems.append(f"{what}: {str(found)[:3000]}")


class World:
    def __init__(self, folder, seed, plan, postgres, engine, image):
        self.folder, self.plan, self.postgres, self.engine = folder, plan, postgres, engine
        self.rng, self.outage, self._image = random.Random(seed), plan.outage, image
        self.database = postgres.new_database()
        began = int(time.time()) - 7200
        head = next(builds(folder / "checkout", folder)).details.commit
        histories = (workload.history(seed, *each, plan.tests, began) for each in plan.runs.items())
        self.load = sorted(chain(*histories), key=self._progress)
        self.bulk = list(workload.bulky("bulk", 45, began))
        self.quiet = list(workload.bulky("quiet", 2, began))
        self.flake = list(workload.repairable(head, began))
        self.repos, self._probes = [*plan.runs, "bulk", "quiet", "shop"], 0

    def run(self):
        with ThreadPoolExecutor(2) as pool, ExitStack() as stack:
            undisturbed = pool.submit(self._undisturbed)
            self._start(stack)
            findings, struck = Findings(), injection.kill_dispatcher_as_it_sends(self)
            uploads = workload.disordered(self.rng, self.load)
            order = list(self.plan.faults)
            if self.plan.one_by_one:
                self.rng.shuffle(order)
            size = -(-len(uploads) // len(order))
            self.fleet.wait_until_ready()
            if self.plan.one_by_one:
                undisturbed.result()
            for number, name in enumerate(order):
                some = uploads[number * size : (number + 1) * size]
                findings.rows.append(self._strike(name, some, pool))
            eventually(
                lambda: self._has_acted() and all(each.is_set() for each in struck), PATIENCE
            )
            self._wait_until_idle()
            self._check(findings, undisturbed.result())
        return findings

    def prove_working(self):
        """A new report gets its verdict."""
        self._probes += 1
        self.fleet.upload(workload.Upload("probe", {"run_id": self._probes}, self.flake[0].body))
        wanted = "verdict", "probe", str(self._probes)
        eventually(lambda: time.sleep(0.3) or wanted in self.listener.last_word(), PATIENCE)

    def _progress(self, upload):
        return int(upload.details["run_id"]) / self.plan.runs[upload.repo]

    def _undisturbed(self):
        folder = self.folder / "undisturbed"
        with (
            nats_cluster(folder, size=1) as server,
            Fleet(folder, server, _JUDGING, 1, {}, self.plan.constants).running() as fleet,
        ):
            fleet.wait_until_ready()
            for upload in chain(self.load, self.bulk, self.quiet, self.flake):
                fleet.upload(upload)
            outcome.wait_until_idle(server, _JUDGING, self.plan.quiet_seconds, PATIENCE)
            return outcome.Listener(server).last_word() | outcome.shown(fleet, self.repos)

    def _start(self, stack):
        self.github = stack.enter_context(github_api.GitHubApi(self.folder / "github"))
        self.jira = stack.enter_context(jira_api.JiraApi())
        self.slack = stack.enter_context(slack_api.SlackApi())
        self.github.host(self.folder / "checkout")
        self.engine.start()
        stack.callback(self.engine.stop)
        places = {
            "shop": {"github": github_api.SLUG},
            "github": {"github": github_api.SLUG, "tickets": "github"},
            "jira": {"tickets": "jira", "jira_project": "SHOP"},
        }
        settings = {
            "DATABASE_URL": self.database,
            "STREAM_MEGABYTES": "16",
            "AUTONOMY": "autonomous",
            "SETTLE_SECONDS": "2",
            "DISPATCH": json.dumps(places),
            "NOTIFY": json.dumps({"all": {"slack": "C0001", "repos": _TICKETED}}),
            "REPOSITORIES": json.dumps(
                {"shop": {"url": str(self.github.bare), "image": self._image}}
            ),
            "GITHUB_URL": f"{self.github.url}/api/v3",
            "GITHUB_TOKEN": github_api.TOKEN,
            "JIRA_URL": self.jira.url,
            "JIRA_USER": jira_api.USER,
            "JIRA_TOKEN": jira_api.TOKEN,
            "SLACK_URL": f"{self.slack.url}/api",
            "SLACK_TOKEN": slack_api.TOKEN,
        }
        variables = {f"FLAKEPROOF_{name}": value for name, value in settings.items()}
        variables["DOCKER_HOST"] = self.engine.host
        folder = self.folder / "disturbed"
        self.cluster = stack.enter_context(nats_cluster(folder))
        self.listener = outcome.Listener(self.cluster)
        fleet = Fleet(folder, self.cluster, SERVICES, 2, variables, self.plan.constants)
        self.fleet = stack.enter_context(fleet.running())

    def _strike(self, name, uploads, pool):
        answers = self.fleet.answers
        before, head_start = answers.copy(), self.rng.randint(1, max(len(uploads) // 2, 1))
        sending = pool.submit(lambda: list(map(self.fleet.upload, uploads)))
        eventually(lambda: answers[202] >= before[202] + head_start or sending.done(), PATIENCE)
        print(f"{time.strftime('%X')} {name}", file=sys.stderr)
        self.plan.faults[name](self)
        ended = time.monotonic()
        sending.result()
        seconds = self._wait_until_idle() - ended if self.plan.one_by_one else None
        self.listener.catch_up()
        since = answers - before
        return name, since[202], since[503] + since[None], seconds

    def _wait_until_idle(self):
        return outcome.wait_until_idle(self.cluster, SERVICES, self.plan.quiet_seconds, PATIENCE)

    def _tickets(self):
        filed = [json.dumps(each) for each in (*self.jira.issues.values(), *self.github.tickets)]
        return [sum(f"total_of_{repo}" in text for text in filed) for repo in _TICKETED]

    def _has_acted(self):
        """And no action is left in doubt."""
        time.sleep(0.3)
        is_sent = all(self._tickets()) and self.github.pulls and self.slack.messages
        return is_sent and not self.fleet.listed("actions", state="approved")

    def _check(self, findings, expected):
        found = self.listener.last_word() | outcome.shown(self.fleet, self.repos)
        found = {key: value for key, value in found.items() if key[1] != "probe"}
        findings.expect("unlike the undisturbed run", outcome.differences(expected, found), [])
        marks = outcome.marks_sent(self.github, self.jira, self.slack)
        findings.expect("sent twice", [mark for mark, count in marks.items() if count > 1], [])
        findings.expect("tickets for each regression", self._tickets(), [1, 1])
        findings.expect("pull requests", len(self.github.pulls), 1)
        repairs = [news["outcome"] for kind, news in self.listener.heard if kind == "repair"]
        findings.expect("repairs", set(repairs), {"fixed"})
        # A redelivery may bury a message twice.
        letters = {(each.service, each.reason) for each in outcome.buried(self.cluster)}
        if len(letters) != len(injection.MALFORMED):
            findings.expect("dead letters", letters, None)
        findings.expect("services that ended by themselves", self.fleet.crashes, [])
        eventually(lambda: time.sleep(0.2) or not self.engine.containers(), PATIENCE)
        kinds = [key[0] for key in expected]
        findings.counts = {
            "reports": len(self.load + self.bulk + self.quiet + self.flake),
            "runs": kinds.count("verdict"),
            "failures": sum(len(each[0]) for key, each in expected.items() if key[0] == "verdict"),
            "statuses": kinds.count("status"),
            "incidents": kinds.count("incident"),
            "outside actions": len(marks),
            "dead letters": len(letters),
        }
