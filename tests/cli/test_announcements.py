from flakeproof.announcements import Feed
from tests.api.test_read_model import verdicts


def test_a_feed_marks_revised_verdicts_and_leaves_out_those_that_come_too_late(capsys):
    feed = Feed()
    for run, revision in [(1, 100_001), (2, 1), (1, 100_003), (1, 100_002), (2, 1)]:
        feed.show(verdicts(run, revision=revision))
    shown = capsys.readouterr().out.splitlines()
    marks = [(line.split()[2], "revised" in line) for line in shown]
    assert marks == [("1", False), ("2", False), ("1", True), ("2", False)]
