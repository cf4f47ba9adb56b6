"""Degraded dependencies. They join a verdict's evidence after it is reached, and excuse nothing."""

from sqlalchemy import delete, insert, select

from flakeproof_shared.database import Database
from flakeproof_shared.messages.advice import DependenciesDegraded
from flakeproof_shared.messages.verdicts import VerdictIssued


class Outages:
    def __init__(self, database: Database) -> None:
        self.database, self.table = database, database.tables["outages"]

    def note(self, news: DependenciesDegraded) -> None:
        table, repo = self.table, news.repo
        older = delete(table).filter_by(repo=repo).where(table.c.revision < news.revision)
        with self.database.writing(repo) as connection:
            connection.execute(older)
            if not connection.execute(select(table).filter_by(repo=repo)).first():
                row = {"repo": repo, "revision": news.revision, "body": news.model_dump_json()}
                connection.execute(insert(table), row)

    def added_to(self, repo: str, issued: list[VerdictIssued]) -> list[VerdictIssued]:
        with self.database.reading() as connection:
            body = connection.scalar(select(self.table.c.body).filter_by(repo=repo))
        if not body:
            return issued
        news = DependenciesDegraded.parse(body)
        return [_with_outages(run, news) for run in issued]


def _with_outages(run: VerdictIssued, news: DependenciesDegraded) -> VerdictIssued:
    said = {
        signature: [f"{each.dependency} has been failing tests since {each.since:%F %R} UTC"]
        for each in news.outages
        if run.started
        and each.since <= run.started
        and not (each.recovered and each.recovered <= run.started)
        for signature in each.signatures
    }
    return run.with_evidence(lambda failure: said.get(failure.signature))
