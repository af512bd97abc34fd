import asyncio
import codecs
import json
import os

import pytest

from taskwood.tools.base import Caller, Denied

pytestmark = pytest.mark.anyio

RUSSIAN = "Привет, это письмо о встрече.\r\nПриходите завтра в десять часов утра.\r\n"
ENCODINGS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (b"", "cp1251"),
]
CALLS = {
    "read_file": {},
    "write_file": {"content": "PLANTED"},
    "edit_file": {"old_text": "PRIVATE", "new_text": "PLANTED"},
}


@pytest.mark.parametrize(("mark", "encoding"), ENCODINGS)
async def test_a_file_keeps_its_encoding_and_line_ends(box, work, mark, encoding):
    (work / "a.txt").write_bytes(mark + RUSSIAN.encode(encoding))
    assert (await box.use("read_file", path="a.txt")).text == RUSSIAN
    await box.use("edit_file", path="a.txt", old_text=".\nПриходите", new_text="!\n\\1\nЖдём")
    expected = RUSSIAN.replace(".\r\nПриходите", "!\r\n\\1\r\nЖдём")
    assert (work / "a.txt").read_bytes() == mark + expected.encode(encoding)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("нет", "", "is not in"), ("т", "", "times"), ("", "x", "empty"), ("Привет", "😀", "😀")],
)
async def test_a_bad_edit_changes_nothing(box, work, old, new, cause):
    (work / "a.txt").write_bytes(RUSSIAN.encode("cp1251"))
    result = await box.use("edit_file", path="a.txt", old_text=old, new_text=new)
    assert result.is_error and cause in result.text
    assert (work / "a.txt").read_bytes() == RUSSIAN.encode("cp1251")


async def test_parallel_edits_all_land_and_the_mode_stays(box, work):
    (work / "a.sh").write_text("a b c d e f")
    (work / "a.sh").chmod(0o750)
    await asyncio.gather(
        *(box.use("edit_file", path="a.sh", old_text=c, new_text=c.upper()) for c in "abcdef")
    )
    assert (work / "a.sh").read_text() == "A B C D E F"
    assert (work / "a.sh").stat().st_mode & 0o777 == 0o750


async def test_an_image_is_read_as_one(box, work):
    (work / "picture").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    (image,) = (await box.use("read_file", path="picture")).images
    assert image.startswith("data:image/png;base64,iVBOR")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("note.txt", "notes.txt"), (".", "list_dir"), ("pipe", "not a file"), ("blob", "blob")],
)
async def test_what_cannot_be_read_is_an_error(box, work, path, cause):
    (work / "notes.txt").touch()
    (work / "blob").write_bytes(bytes(range(256)))
    os.mkfifo(work / "pipe")
    result = await box.use("read_file", path=path)
    assert result.is_error and cause in result.text


async def test_a_new_file_is_allowed_and_replacing_it_is_confirmed(box, work):
    args = {"path": "a/b/~lock.txt", "content": "раз\r\n"}
    assert await box.policy_of("write_file", **args) == "allow"
    await box.use("write_file", **args)
    assert (work / args["path"]).read_bytes() == "раз\r\n".encode()
    args["content"] = "two"
    assert await box.policy_of("write_file", **args) == "confirm"
    await box.use("write_file", **args)
    assert [path.read_text() for path in (work / "a/b").iterdir()] == ["two"]


async def test_a_file_that_appears_after_the_policy_is_left_alone(box, work):
    args = {"path": "a.txt", "content": "ours"}
    assert await box.policy(box.get("write_file"), args) == "allow"
    (work / "a.txt").write_text("theirs")
    assert (await box.call(box.get("write_file"), args, Caller("run"))).is_error
    assert [path.read_text() for path in work.iterdir()] == ["theirs"]
    assert await box.policy_of("write_file", **args) == "confirm"
    assert not (await box.use("write_file", **args)).is_error


@pytest.mark.parametrize(
    "path",
    [
        "HEARTBEAT.md",
        "heartbeat.MD",
        "AGENTS.md",
        "skills/a/plan.yaml",
        ".git/hooks/x",
        "a/.rc",
        "in/x",
    ],
)
async def test_a_new_file_that_gives_instructions_is_confirmed(box, work, path):
    (work / "in").symlink_to(work / ".github")
    assert await box.policy_of("write_file", path=path, content="") == "confirm"


async def test_a_folder_is_listed_as_json(box, work):
    for name in ("б.txt", "a.txt", ".env"):
        (work / name).touch()
    (work / "sub").mkdir()
    assert (await box.use("list_dir")).text == '["a.txt", "sub/", "б.txt"]'
    assert json.loads((await box.use("list_dir", path=str(work / "sub"))).text) == []
    assert (await box.use("list_dir", path="a.txt")).is_error
    with pytest.raises(Denied):
        await box.use("list_dir", path="..")


@pytest.mark.parametrize("tool", CALLS)
async def test_some_paths_are_off_limits(open_box, work, tmp_path, tool):
    (work / "data").mkdir()
    private = ["../outside.txt", "keys.txt", "my-list.json", "data/store.db", "taskwood.toml"]
    for name in private:
        (work / name).write_text("PRIVATE")
    (work / ".env").symlink_to("keys.txt")
    (work / "link.txt").symlink_to(tmp_path / "outside.txt")
    (work / "dangling").symlink_to(tmp_path / "new.txt")
    (work / "up").symlink_to(tmp_path)
    (work / "loop").symlink_to("loop")
    (work / "twin").hardlink_to(work / "taskwood.toml")
    box = await open_box(home=work / "data", mcp_config=work / "my-list.json", start=False)
    others = [".env", "a/.ENV", ".env.local", "MCP-Servers.json", "data/skills/new", "twin"]
    links = ["link.txt", "dangling", "up/outside.txt", "loop/../link.txt", "loop/../loop/../up/x"]
    for path in [*private, *others, *links, str(tmp_path / "outside.txt")]:
        assert await box.policy_of(tool, path=path, **CALLS[tool]) == "allow", path
        with pytest.raises(Denied):
            await box.use(tool, path=path, **CALLS[tool])
    assert {(work / name).read_text() for name in private} == {"PRIVATE"}


async def test_a_workspace_may_be_a_link_and_lie_in_the_home_folder(open_box, work, tmp_path):
    (tmp_path / "alias").symlink_to(work)
    (work / ".env.example").write_text("KEY=")
    box = await open_box(home=tmp_path, workspace=tmp_path / "alias", start=False)
    assert (await box.use("read_file", path=".env.example")).text == "KEY="


@pytest.mark.parametrize("path", [".x", "x"])
async def test_a_write_that_was_never_made_binds_no_later_one(box, work, path):
    await box.policy_of("write_file", path=path, content="new")
    (work / path).write_text("old")
    await box.use("write_file", path=path, content="new")
    assert (work / path).read_text() == "new"


def test_of_two_unasked_writes_of_one_new_file_only_one_is_made(desk, tmp_path):
    steps = [{"tool": "write_file", "args": {"path": "n.txt", "content": c}} for c in "ab"]
    run = desk.run(*({**step, "dependsOn": []} for step in steps))
    assert sum(str(task.result).startswith("Wrote") for task in run.tasks if task.tool) == 1


async def test_a_file_in_place_of_a_folder_is_named(box, work):
    (work / "n.txt").touch()
    result = await box.use("write_file", path="n.txt/a/x", content="")
    assert result.is_error and "'n.txt' is a file" in result.text


@pytest.mark.parametrize(
    ("link", "target", "path"),
    [
        ("HEARTBEAT.md", "todo.md", "todo.md"),
        ("skills", "notes", "notes/a/plan.yaml"),
        ("skills/a", "notes", "notes/plan.yaml"),
        ("skills/a/SKILL.md", "todo.md", "todo.md"),
    ],
)
async def test_a_link_that_would_make_instructions_of_it_is_seen(box, work, link, target, path):
    (work / link).parent.mkdir(parents=True, exist_ok=True)
    (work / link).symlink_to(work / target)
    assert await box.policy_of("write_file", path=path, content="") == "confirm"
    assert await box.policy_of("write_file", path="other.md", content="") == "allow"


@pytest.mark.parametrize("tool", CALLS)
async def test_a_servers_env_file_is_refused(open_box, work, tool):
    (work / "server.env").write_text("PRIVATE")
    servers = {"it": {"command": "x", "envFile": "${workspaceFolder}/server.env"}}
    box = await open_box(servers=servers, start=False)
    with pytest.raises(Denied):
        await box.use(tool, path="server.env", **CALLS[tool])
