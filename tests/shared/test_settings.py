import pytest

from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings, load_settings
from flakeproof_shared.settings.files import adopt_file


@pytest.fixture
def settings_file(tmp_path, monkeypatch):
    monkeypatch.setenv("FLAKEPROOF_CONFIG", "")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    return tmp_path / "shop/flakeproof.toml"


def test_flags_beat_variables_and_variables_beat_the_file(settings_file, monkeypatch):
    settings_file.write_text('repo = "file"\nurl = "file"\nmodel = "file"', encoding="utf-8-sig")
    monkeypatch.setenv("FLAKEPROOF_CONFIG", str(settings_file))
    monkeypatch.setenv("FLAKEPROOF_REPO", "variable")
    monkeypatch.setenv("FLAKEPROOF_URL", "variable")
    settings = load_settings(repo="flag", url=None)
    assert (settings.repo, settings.url, settings.model) == ("flag", "variable", "file")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('token = "x"', "set FLAKEPROOF_TOKEN instead"),
        ('autonomy = "wild"', "autonomy: Input should be"),
        ('autonomi = "manual"', "autonomi. is not a setting"),
        ("[repositories.shop]", "repositories.shop.url: Field required"),
        ("repo = ", "flakeproof.toml"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(settings_file, monkeypatch, text, cause):
    monkeypatch.setenv("FLAKEPROOF_CONFIG", str(settings_file))
    settings_file.write_text(text)
    with pytest.raises(BadInput, match=cause):
        load_settings()


@pytest.mark.parametrize(
    "line",
    [
        'url = "https://elsewhere.test"',
        'github_url = "https://elsewhere.test"',
        'data_dir = "."',
        'redaction.allow = [".*"]',
        'redaction.prose_model = "theirs"',
        "budgets.day = 26",
        'budgets.day = "1000"',
        "budgets.day = nan",
        'prices = {"claude-haiku-5-5" = {input = 0, output = 0}}',
        'autonomy = "autonomous"',
        'sandbox = "local"',
        'build_network = "host"',
        'repositories = {shop = {url = "."}}',
        'tls_ca = "flakeproof.toml"',
    ],
)
def test_a_checkouts_file_is_refused_what_only_an_operator_may_set(settings_file, line):
    settings_file.write_text(f'repo = "shop"\n{line}')
    with pytest.raises(BadInput, match=f"cannot set {line.split()[0]} .*FLAKEPROOF_CONFIG"):
        load_settings()


def test_all_but_a_few_settings_are_the_operators(settings_file):
    def is_refused(name):
        settings_file.write_text(f"{name} = true")
        try:
            load_settings()
        except BadInput as error:
            return "cannot set" in str(error) or "is a secret" in str(error)

    allowed = {name for name in Settings.model_fields if not is_refused(name)}
    limits = {"repair_seconds", "build_seconds", "build_test_seconds"}
    assert allowed == {"repo", "default_branches", "quarantine", "environment", *limits}
    settings_file.write_text('URL = "https://elsewhere.test"')
    with pytest.raises(BadInput, match="not a setting"):
        load_settings()


def test_a_checkouts_file_may_describe_the_project_and_be_stricter(settings_file):
    settings_file.write_text(
        'repo = "shop"\nautonomy = "manual"\nsandbox = "docker"\nbudgets.day = 1\n'
        'quarantine.most = 3\nredaction.patterns.order = "ORD-[0-9]+"\nenvironment.test = "make"'
    )
    settings = load_settings()
    assert (settings.budgets.day, settings.quarantine.most, settings.sandbox) == (1, 3, "docker")
    assert settings.redaction.patterns == {"order": "ORD-[0-9]+"}


def test_the_file_that_a_server_started_with_is_trusted_until_it_changes(
    settings_file, monkeypatch
):
    settings_file.write_text('sandbox = "local"')
    adopt_file()
    assert load_settings().sandbox == "local"
    monkeypatch.setenv("FLAKEPROOF_CONFIG", "")
    assert load_settings().sandbox == "local"
    settings_file.write_text('sandbox = "local"\nurl = "https://elsewhere.test"')
    with pytest.raises(BadInput, match="cannot set sandbox, url"):
        load_settings()


def test_a_checkout_that_holds_the_home_folder_cannot_vouch_for_itself(settings_file, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(settings_file.parent / ".local/state"))
    settings_file.write_text('sandbox = "local"')
    adopt_file()
    monkeypatch.setenv("FLAKEPROOF_CONFIG", "")
    with pytest.raises(BadInput, match="cannot set sandbox"):
        load_settings()
