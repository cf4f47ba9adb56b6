"""What the advisor says unasked, when a repository's runs change it."""

from collections.abc import Iterator, Sequence

from flakeproof_advisor.answers import fitted
from flakeproof_advisor.dependencies import find_outages
from flakeproof_advisor.history import History
from flakeproof_advisor.slowdowns import find_slowdowns
from flakeproof_advisor.store import Store
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.advice import AdviceGiven, DependenciesDegraded, DependencyNews
from flakeproof_shared.messages.base import Message, Record

_OUTAGES_AS_EVIDENCE = 50


def news_of(store: Store, history: History) -> Iterator[Message]:
    repo, slowdowns, outages = store.repo, find_slowdowns(history), find_outages(history)
    if revision := store.revise("slowdowns", _gist(slowdowns)):
        listed = fitted("slowdowns", slowdowns)
        yield AdviceGiven(repo=repo, question="slowdowns", revision=revision, **listed)
    if revision := store.revise("dependencies", _gist(outages)):
        listed = fitted("dependencies", outages)
        yield AdviceGiven(repo=repo, question="dependencies", revision=revision, **listed)
        recent = [
            DependencyNews(**outage.model_dump(include=set(DependencyNews.model_fields)))
            for outage in outages[:_OUTAGES_AS_EVIDENCE]
            if outage.since
        ]
        yield DependenciesDegraded(repo=repo, revision=revision, outages=recent)


def _gist(findings: Sequence[Record]) -> str:
    return digest(*(each.model_dump_json() for each in findings)) if findings else ""
