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

    def added_to(self, issued: VerdictIssued) -> VerdictIssued:
        if not (issued.failures and issued.started):
            return issued
        with self.database.reading() as connection:
            body = connection.scalar(select(self.table.c.body).filter_by(repo=issued.repo))
        said = {
            signature: f"{each.dependency} has been failing tests since {each.since:%F %R} UTC"
            for each in (DependenciesDegraded.parse(body).outages if body else [])
            if each.since <= issued.started
            and not (each.recovered and each.recovered <= issued.started)
            for signature in each.signatures
        }
        failures = [
            each.model_copy(update={"evidence": [*each.evidence, said[each.signature]]})
            if each.signature in said
            else each
            for each in issued.failures
        ]
        return issued.model_copy(update={"failures": failures})
