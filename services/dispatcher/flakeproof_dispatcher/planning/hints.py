"""Tells the classifier of past incidents that a failure may be related to."""

from datetime import UTC, datetime

from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.facts import is_news
from flakeproof_shared.messages.follow_ups import IncidentsRelated, PastIncident
from flakeproof_shared.messages.verdicts import RunSummary

_SEARCHES_A_RUN = 50


def send_hints(desk: Desk, repo: str, runs: list[RunSummary]) -> None:
    if not desk.index.progress().source:
        return
    links, now = desk.index.links(repo), desk.clock()
    for run in (each for each in runs if is_news(each, now)):
        found: dict[tuple[str, ...], list[PastIncident]] = {}
        for failure in desk.facts.failures(repo, run.run_id):
            asked = failure.message, *links.get(failure.test_id, ())
            if asked not in found:
                if len(found) >= _SEARCHES_A_RUN and not asked[1:]:
                    continue
                found[asked] = desk.index.related(asked[0], asked[1:])
            key = f"{failure.test_id} {failure.signature}"
            told = desk.records.get(repo, "hint", key, IncidentsRelated)
            if found[asked] != (told.incidents if told else []):
                about = failure.model_dump(include={"test_id", "signature"})
                at = datetime.fromtimestamp(now, UTC)
                hint = IncidentsRelated(repo=repo, **about, incidents=found[asked], at=at)
                desk.pipeline.publish(hint)
                desk.records.put(repo, "hint", key, hint, now)
