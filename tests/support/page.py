"""Finding things on the web page, with Playwright."""

from playwright.sync_api import expect

from support.rig import task


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def row(page, title):
    return page.locator("details", has=page.locator(".title", has_text=title))


def expect_status(page, words):
    expect(page.locator(".run-bar .pill")).to_have_text(words)


def actions(page, state):
    return page.locator(f"[data-action={state}]")


def point_at(page, target):
    """Leaves the pointer there, and gives the place."""
    expect(target).to_be_enabled()
    target.hover()
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def letters(*names, text="hello"):
    letter = {"tool": "send", "args": {"to": "{{item.email}}", "text": text}}
    people = [{"email": name} for name in names]
    return task("loop", "Write to each", for_each=people, items=[letter])
