import pytest


@pytest.fixture(autouse=True)
def guided(desk):
    desk.settings["guided"] = True
