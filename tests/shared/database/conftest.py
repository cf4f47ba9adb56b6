import pytest

from flakeproof_shared.settings import Settings


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    on_postgres = request.param == "postgres"
    url = request.getfixturevalue("postgres").new_database() if on_postgres else None
    return Settings(data_dir=tmp_path, database_url=url)
