"""What a run ended with: its last word on the public subjects, and what the API shows."""

import asyncio
import json
import re
import time
from collections import Counter

from flakeproof_shared.runtime import dead_letters, queues
from flakeproof_shared.runtime.stored import next_stored

_KEPT = {
    "verdict": ("test_id", "job", "attempt", "verdict", "category", "signature"),
    "run": ("passed", "failed", "skipped", "passed_on_retry", "unreadable"),
    "incident": ("verdict", "category", "tests", "test_ids", "runs"),
}


class Listener:
    """Reads the public stream as it grows, since a small one is trimmed."""

    def __init__(self, cluster):
        self._cluster, self._read, self.heard = cluster, 0, []

    def catch_up(self):
        async def read(js):
            while stored := await next_stored(js, queues.PUBLIC.stream, self._read + 1):
                self._read = stored.seq
                self.heard.append((stored.subject.split(".")[2], json.loads(stored.data)))

        self._cluster.ask(read)

    def last_word(self):
        """By kind, repository and id, without revisions or figures that depend on the moment."""
        self.catch_up()
        said = {}
        for kind, news in sorted(self.heard, key=lambda pair: pair[1].get("revision", 0)):
            repo = news["repo"]
            if kind == "verdict":
                failures = sorted(_kept(kind, each) for each in news["failures"])
                said[kind, repo, news["run_id"]] = failures, news["unreadable"]
            elif kind == "run":
                said[kind, repo, news["run_id"]] = _kept(kind, news)
            elif kind == "incident":
                said[kind, repo, news["incident_id"]] = news["tests"] and _kept(kind, news)
            elif kind == "status":
                for test in news["tests"]:
                    said[kind, repo, test["test_id"]] = (
                        test["status"] != "healthy" and test["status"]
                    )
        return {key: value for key, value in said.items() if value}


def _kept(kind, news):
    return tuple(news[name] for name in _KEPT[kind])


def shown(fleet, repos):
    wanted = {
        "runs": ("run_id", "outcome", "verdict", "verdicts", "passed", "failed"),
        "tests": ("test_id", "name", "status"),
        "incidents": ("incident_id", "verdict", "tests"),
    }
    return {
        (f"GET {route}", repo, item[names[0]]): [item[name] for name in names]
        for repo in repos
        for route, names in wanted.items()
        for item in fleet.listed(route, repo=repo, limit=200)
    }


def differences(expected, found):
    keys = sorted(expected.keys() | found.keys())
    return [(k, expected.get(k), found.get(k)) for k in keys if expected.get(k) != found.get(k)]


async def backlogs(js, services):
    counts = {name: await queues.backlog(js, name) for name in services}
    return {name: count for name, count in counts.items() if count}


def wait_until_idle(cluster, services, quiet_seconds, patience):
    """Return the time at which it fell quiet. Sweeps may speak after the last message."""

    async def watch(js):
        last, since = None, time.monotonic()
        while time.monotonic() < since + quiet_seconds:
            await asyncio.sleep(0.3)
            left[:] = [await backlogs(js, services)]
            now = (await js.stream_info(queues.PUBLIC.stream)).state.last_seq
            if left[0] or now != last:
                last, since = now, time.monotonic()
        return since

    left = []
    try:
        return cluster.ask(watch, patience)
    except TimeoutError:
        raise AssertionError(f"still waiting for {left}") from None


def buried(cluster):
    async def read(js):
        return [letter async for letter in dead_letters.letters(js)]

    return cluster.ask(read)


def marks_sent(github, jira, slack):
    """How often each action arrived. Everything that the dispatcher sends bears its mark."""
    made = [*github.issues.values(), *github.comments.values(), *jira.issues.values()]
    texts = [json.dumps(each) for each in (*made, *slack.messages)]
    return Counter(m for text in texts for m in set(re.findall(r"flakeproof-action-\w+", text)))
