import pytest

from tests.dispatcher.world import World
from tests.support.github_api import GitHubApi
from tests.support.jira_api import JiraApi
from tests.support.slack_api import SlackApi
from tests.support.stand_in import UPSTREAM_WORDS


@pytest.fixture
def world(tmp_path, caplog):
    with GitHubApi(tmp_path / "github") as github, JiraApi() as jira, SlackApi() as slack:
        world = World(tmp_path / "data", github, jira, slack)
        yield world
    logged = caplog.get_records("call")
    assert [each.exc_info[1] for each in logged if each.exc_info] == []
    told = str([each.getMessage() for each in logged] + world.published)
    assert [text for text in (UPSTREAM_WORDS, "-credential", "Error at ") if text in told] == []
