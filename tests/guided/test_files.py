"""What keeps a guided model from erasing a file. The model is scripted."""

import pytest

from support.guided import call, last_words

READ = call("read_file", path="notes.txt")
BAD_EDIT = call("edit_file", path="notes.txt", old_text="", new_text="tea")


@pytest.fixture(autouse=True)
def notes(desk, tmp_path):
    desk.settings["workspace"] = tmp_path
    (tmp_path / "notes.txt").write_text("eggs\nmilk\n")
    return tmp_path / "notes.txt"


def write(content, path="notes.txt"):
    return call("write_file", path=path, content=content)


def calls_made(desk, *replies):
    desk.model.script["executor"] = [*replies, call("finish", result="Ok.")]
    run = desk.agent.run("Add tea to notes.txt", yes=True)
    assert run.status == "completed"
    return [each["toolName"] for each in run.to_dict()["toolCalls"]]


@pytest.mark.parametrize("blind", [write("tea"), BAD_EDIT])
def test_a_file_is_read_in_place_of_a_blind_change(desk, notes, blind):
    assert calls_made(desk, blind, write("eggs\nmilk\ntea")) == ["read_file", "write_file"]
    assert notes.read_text() == "eggs\nmilk\ntea"


@pytest.mark.parametrize(
    ("change", "doubt"), [(write("tea"), "would erase lines"), (BAD_EDIT, "cannot be made")]
)
def test_after_the_read_it_is_told_what_is_wrong(desk, notes, change, doubt):
    assert calls_made(desk, READ, change, write("eggs\nmilk\ntea")) == ["read_file", "write_file"]
    assert doubt in last_words(desk.model.calls[2])


def test_a_replacement_that_it_keeps_to_is_made(desk, notes):
    calls_made(desk, READ, write("tea"), write("tea"))
    assert notes.read_text() == "tea"


def test_a_new_file_is_written_at_once(desk):
    assert calls_made(desk, write("tea", path="new.txt")) == ["write_file"]


def test_a_first_look_at_one_line_shows_the_whole_file(desk):
    calls_made(desk, call("read_file", path="notes.txt", from_line=1, to_line=1))
    assert "milk" in last_words(desk.model.calls[1])


def test_a_write_that_lacks_an_argument_is_sent_back_by_the_gate(desk):
    calls_made(desk, call("write_file", path="new.txt"), write("tea", path="new.txt"))
    assert "content" in last_words(desk.model.calls[1])
