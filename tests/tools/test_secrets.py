import pytest

from taskwood.config.secrets import MARKER, Secrets
from taskwood.config.servers.secrets import find_secrets


@pytest.mark.parametrize("key", ["sk-acceptance-key", "open-sesame", "swordfish", "hunter2"])
def test_a_key_is_hidden(key):
    assert Secrets([key]).redact(f"a {key} b") == f"a {MARKER} b"


@pytest.mark.parametrize("key", ["lm-studio", "ollama", "not-needed", "sk-no-key-required", ""])
def test_a_placeholder_is_left_alone(key):
    assert Secrets([key]).redact(f"Install {key} first") == f"Install {key} first"


@pytest.mark.parametrize("password", ["postgres", "abc"])
def test_a_common_password_is_hidden_only_in_a_url(password):
    url = f"postgresql://me:{password}@localhost/db"
    for values in ([url], find_secrets([("DB", url)], [], "", {})):
        secrets = Secrets(values)
        assert secrets.redact(f"image: {password}:16") == f"image: {password}:16"
        assert f":{password}@" not in secrets.redact(f"{url} x://you:{password}@elsewhere")


def test_a_servers_labels_are_not_secrets():
    variables = [("JIRA_PROJECT_KEY", "PLATFORM"), ("DB_PASSWORD", "swordfish")]
    headers = {"X-Org": "acme-corp", "X-Api-Key": "open-sesame", "X-Other": "aB3dE5fG7h"}
    assert set(find_secrets(variables, [], "", headers)) == {
        "swordfish",
        "open-sesame",
        "aB3dE5fG7h",
    }


@pytest.mark.parametrize(
    ("env", "args", "headers"),
    [
        (
            {"PRIVATE_KEY": "-----BEGIN KEY-----\r\nMIIEvQ12\r\nBADANBgk\r\n-----END KEY-----"},
            [],
            {},
        ),
        ({"ACCOUNT": '{"type": "robot", "private_key": "BADANBgk\\nMIIEvQ12\\n"}'}, [], {}),
        ({"CONNECTION": "Server=db;Uid=anna;Pwd=MIIEvQ12;"}, [], {}),
        ({"DSN": "host=db password='MIIEvQ12' user=anna"}, [], {}),
        ({"HEADERS": '{"X-Api-Key": "MIIEvQ12", "X-Org": "anna"}'}, [], {}),
        ({"OPTIONS": "--quiet --db postgresql://anna:MIIEvQ12@db/x"}, [], {}),
        ({}, ["--header", "Authorization: Token MIIEvQ12"], {}),
        ({}, ['--config={"token":"MIIEvQ12"}'], {}),
        ({}, [], {"Authorization": "Bot MIIEvQ12"}),
        ({}, [], {"Cookie": "user=anna; auth_token=MIIEvQ12"}),
    ],
)
def test_a_secret_is_hidden_when_it_is_one_line_or_part_of_a_value(env, args, headers):
    secrets = Secrets(find_secrets(env.items(), args, "", headers))
    assert secrets.redact("anna may not use MIIEvQ12") == f"anna may not use {MARKER}"


def test_each_url_of_a_list_is_hidden():
    secrets = Secrets(["tgram://123:abcdef/7, ntfy://a-private-topic"])
    assert secrets.redact("ntfy://a-private-topic is away") == f"{MARKER} is away"


@pytest.mark.anyio
async def test_the_marker_is_never_written_in_place_of_a_key(open_box, work):
    box = await open_box(start=False, openai_api_key="sk-abcdefgh1234")
    (work / "a.txt").write_text("key: sk-abcdefgh1234")
    read = await box.use("read_file", path="a.txt")
    result = await box.use("write_file", path="a.bak", content=read.text)
    assert result.is_error and "was not called" in result.text
    assert not (work / "a.bak").exists()
