import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from itertools import count

import pytest

from support.postgres import Postgres
from support.rig import new_database
from taskwood.config.settings import Settings
from taskwood.errors import StoreError
from taskwood.store.opening import open_database
from taskwood.tools.base import Caller
from taskwood.tools.builtin.files import file_tools, undo_files

pytestmark = pytest.mark.anyio

JOB = [
    ("edit_file", {"path": "a.sh", "old_text": "one", "new_text": "two"}),
    ("write_file", {"path": "new/deep/b.txt", "content": "b"}),
    ("move_file", {"source": "a.sh", "destination": "moved/"}),
    ("write_file", {"path": "a.sh", "content": "another"}),
    ("delete_file", {"path": "photo"}),
]

# Does the job and takes it back, in a process that is killed before or after its Nth step on disk.
VICTIM = """
import asyncio, filelock, json, os, signal, sys
from taskwood.config.settings import Settings
from taskwood.store.opening import open_database
from taskwood.tools.base import Caller
from taskwood.tools.builtin.files import file_tools, undo_files

async def work(run_id):
    settings = Settings(home="home", workspace="work")
    database, tools = open_database(settings), {t.name: t for t in file_tools(settings)}
    database.check()
    for name in ("mkdir", "rmdir", "fsync", "link", "replace", "unlink"):
        setattr(os, name, deadly(getattr(os, name)))
    for tool, args in json.loads(sys.argv[1]):
        await tools[tool].call(args, Caller(run_id, database=database))
    await undo_files(database, run_id, settings)

def deadly(step):
    def call(*args, **more):
        tick()
        step(*args, **more)
        tick()
    return call

def tick():
    if next(ticks, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)

for line in sys.stdin:
    ticks = iter(range(int(line)))
    if not os.fork():
        asyncio.run(work(line.strip()))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


class Files:
    """The file tools of one run, with a store."""

    def __init__(self, settings, database, run_id="run"):
        self.settings, self.database, self.run_id = settings, database, run_id
        self.tools = {tool.name: tool for tool in file_tools(settings)}
        self.numbers = count(1)

    async def use(self, tool, **args):
        caller = Caller(self.run_id, f"c{next(self.numbers)}", database=self.database)
        return await self.tools[tool].call(args, caller)

    async def do_the_job(self):
        for tool, args in JOB:
            assert not (await self.use(tool, **args)).is_error

    async def undo(self):
        with closing(open_database(self.settings)) as anothers:
            return await undo_files(anothers, self.run_id, self.settings)


@pytest.fixture
def settings(tmp_path, work):
    (work / "a.sh").write_bytes("\ufeffone\r\n".encode())
    (work / "photo").write_bytes(bytes(range(256)))
    (work / "a.sh").chmod(0o751)
    (work / "photo").chmod(0o400)
    return Settings(home=tmp_path / "home", workspace=work)


@pytest.fixture
def files(settings):
    with closing(open_database(settings)) as database:
        yield Files(settings, database)


def tree(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and (path.read_bytes(), path.stat().st_mode)
        for path in folder.rglob("*")
    }


def reasons(undone):
    return {kept.what: kept.why for kept in undone.kept}


async def test_undo_restores_bytes_modes_and_folders(files, work):
    before = tree(work)
    await files.do_the_job()
    undone = await files.undo()
    assert tree(work) == before and undone.kept == []
    assert undone.paths == ["photo", "a.sh", "new/deep/b.txt"]
    assert undone.call_ids == {"c1", "c2", "c3", "c4", "c5"}


async def test_a_second_undo_leaves_even_an_equal_file_alone(files, work):
    await files.use("write_file", path="b.txt", content="b")
    await files.undo()
    (work / "b.txt").write_text("b")
    again = await files.undo()
    assert (again.paths, again.kept, again.call_ids) == ([], [], {"c1"})
    assert (work / "b.txt").exists()


async def test_what_has_changed_since_is_left_with_all_that_lies_under_it(files, work):
    await files.do_the_job()
    for name in ("moved/a.sh", "photo", "new/mine.txt"):
        (work / name).write_text("my own")
    undone = await files.undo()
    assert reasons(undone) == {"photo": "changed", "moved/a.sh": "changed"}
    assert undone.call_ids == {"c2", "c4"}
    assert set(tree(work)) == {"moved", "moved/a.sh", "photo", "new", "new/mine.txt"}


async def test_a_move_is_taken_back_once_its_old_name_is_free(files, work):
    await files.use("move_file", source="photo", destination="b")
    (work / "photo").write_text("my own")
    assert reasons(await files.undo()) == {"b": "taken"}
    (work / "photo").unlink()
    assert (await files.undo()).paths == ["photo"] and not (work / "b").exists()


async def test_undo_follows_no_link_that_has_appeared(files, work, tmp_path):
    await files.use("write_file", path="in/b.txt", content="b")
    (work / "in").rename(tmp_path / "outside")
    (work / "in").symlink_to(tmp_path / "outside")
    assert list(reasons(await files.undo())) == ["in/b.txt"]
    assert (tmp_path / "outside/b.txt").exists()


async def test_undo_keeps_to_its_run(files, work):
    await files.use("write_file", path="ours", content="")
    await Files(files.settings, files.database, "other").use("write_file", path="its", content="")
    assert (await files.undo()).paths == ["ours"] and (work / "its").exists()


async def test_without_a_backup_nothing_is_changed(settings, work):
    settings.home.write_text("a file in the place of the home folder")
    with closing(open_database(settings)) as database, pytest.raises(StoreError):
        await Files(settings, database).use("delete_file", path="photo")
    assert (work / "photo").exists()


async def test_a_change_that_failed_is_not_taken_back(files, work, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        assert (await files.use("write_file", path="b.txt", content="b")).is_error
    (work / "b.txt").write_text("b")
    assert (await files.undo()).paths == [] and (work / "b.txt").exists()


@pytest.mark.slow
async def test_after_a_kill_at_any_step_undo_restores_everything(files, work):
    before = tree(work)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", VICTIM, json.dumps(JOB)], **pipes) as victims:
        for steps in count():
            print(steps, file=victims.stdin, flush=True)
            if (code := int(victims.stdout.readline())) != -signal.SIGKILL:
                break
            undone = await undo_files(files.database, str(steps), files.settings)
            assert (tree(work), undone.kept) == (before, []), steps
    assert code == 0 and steps > 50


@pytest.mark.slow
async def test_undo_works_on_postgres(settings, work):
    before = tree(work)
    with Postgres() as server:
        server.start()
        shared = Settings(**dict(settings) | {"database_url": new_database(server.url)})
        with closing(open_database(shared)) as database:
            files = Files(shared, database)
            await files.do_the_job()
            assert len((await files.undo()).paths) == 3 and (await files.undo()).paths == []
    assert tree(work) == before
