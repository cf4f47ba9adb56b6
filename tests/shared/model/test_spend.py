import multiprocessing
from contextlib import nullcontext, suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof_shared.model import OverBudget, spend
from flakeproof_shared.model.prices import Tokens, cost, most_cost, price_of
from flakeproof_shared.model.spend import Account, Spend
from flakeproof_shared.settings import Settings


def account(repo="shop", job="job"):
    return Account(repo, job, "repair", "model")


def reserve_until_refused(settings, name):
    ledger = Spend(settings)
    with suppress(OverBudget):
        for number in range(100):
            ledger.reserve(account(name, f"{name}{number}"), 0.25)


def test_processes_that_race_and_never_settle_stay_under_the_ceiling(tmp_path):
    settings = Settings(data_dir=tmp_path, budgets={"day": 10})
    start = multiprocessing.get_context("fork").Process
    racers = [start(target=reserve_until_refused, args=(settings, name)) for name in "abc"]
    for step in ("start", "join"):
        for racer in racers:
            getattr(racer, step)()
    assert [racer.exitcode for racer in racers] == [0, 0, 0]
    assert Spend(settings).totals()[0]["dollars"] == 10


def test_each_budget_has_its_own_scope_and_period(tmp_path, monkeypatch):
    budgets = {"job": 1, "repo_day": 2, "day": 3, "month": 4}
    ledger = Spend(Settings(data_dir=tmp_path, budgets=budgets))
    for day, repo, job, refusal in [
        ("2027-01-30", "a", "1", None),
        ("2027-01-30", "a", "1", "job"),
        ("2027-01-30", "a", "2", None),
        ("2027-01-30", "a", "3", "repo_day"),
        ("2027-01-30", "b", "3", None),
        ("2027-01-30", "b", "4", "day"),
        ("2027-01-31", "a", "4", None),
        ("2027-01-31", "a", "5", "month"),
        ("2027-02-01", "a", "1", "job"),
        ("2027-02-01", "a", "5", None),
    ]:
        monkeypatch.setattr(spend, "today", lambda day=day: date.fromisoformat(day))
        with pytest.raises(OverBudget, match=f"`{refusal}`") if refusal else nullcontext():
            ledger.reserve(account(repo, job), 1)


@given(st.builds(Tokens, *[st.integers(0, 90_000)] * 4), st.integers(0, 90_000), st.booleans())
def test_no_call_costs_more_than_was_reserved(used, slack, in_one_region):
    price = price_of("claude-haiku-5-5", Settings())
    reserved = most_cost(used.prompt + slack, used.output, price)
    assert cost(used, price, in_one_region=in_one_region) <= reserved
