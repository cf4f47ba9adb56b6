from flakeproof_advisor import store
from flakeproof_advisor.news import news_of
from flakeproof_shared.settings import Settings
from tests.advisor.histories import POSTGRES
from tests.scorer.histories import Builder


def test_runs_count_once_the_oldest_are_dropped_and_news_is_said_once(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "KEPT_RUNS", 3)
    builder = Builder().runs([*"....", POSTGRES], ("a", "b", "c"))
    builder.run({}, run_id="4", job="named otherwise", backfill=True)
    database = store.open_store(Settings(data_dir=tmp_path))
    with database.writing("shop") as connection:
        ours = store.Store(database, connection, "shop")
        for parts in (builder.parts[-1:], builder.parts[::-1] * 2, builder.parts):
            ours.add(parts)
        history = ours.history(["main"])
        assert [each.place.run_id for each in history.by_time] == ["2", "3", "4"]
        assert [each.revision for each in news_of(ours, history)] == [1, 1]
        assert list(news_of(ours, history)) == []
        assert store.Store(database, connection, "other").history([]).ids == []
