"""A made-up login form, and recordings of it, laid out as MiniWoB's are."""

import json

from hgail.data.padding import padded
from hgail.domains.miniwob.observations import observation_space, observe
from hgail.domains.miniwob.pages import Goal, actions_on

UTTERANCE = 'Enter the username "ada" and the password "x1" into the text fields and press login.'
GOAL = Goal(UTTERANCE, {"username": "ada", "password": "x1"})
NAME, PASSWORD, LABEL, BOX, BUTTON = 3, 4, 5, 6, 7


def node(ref, tag, left, top, width, height, *children, **more):
    box = {"left": left, "top": top, "width": width, "height": height}
    return {"ref": ref, "tag": tag, "children": list(children), **box, **more}


def form(name="", password="", focus=None, target=None):
    """Its actions: clicks on 0 the caption, 1 and 2 the inputs, 3 the checkbox, 4 its text and 5
    the button. Then 6 and 7 type the two fields into the first input, and 8 and 9 into the second.
    """

    def own(ref, *layout, **more):
        return node(ref, *layout, focused=ref == focus, recordingTarget=ref == target, **more)

    return own(
        1,
        *("BODY", 0, 0, 160, 210),
        own(2, "SPAN", 0, 60, 40, 10, text="Username"),
        own(NAME, "INPUT_text", 50, 55, 100, 20, id="username", value=name),
        own(PASSWORD, "INPUT_password", 50, 80, 100, 20, id="password", value=password),
        own(
            LABEL,
            *("LABEL", 0, 120, 100, 10),
            own(BOX, "INPUT_checkbox", 0, 120, 10, 10, value=False),
            own(-1, "t", 15, 120, 85, 10, text="I am Ada"),
        ),
        own(BUTTON, "BUTTON", 0, 170, 80, 30, id="subbtn", text="Login"),
    )


def events(kinds, x=0, y=0, **page):
    return [
        {"action": {"type": kind, "timing": timing, "x": x, "y": y}, "dom": form(**page)}
        for kind in kinds.split()
        for timing in (1, 3)
    ]


def click(target, x, y, **page):
    return events("mousedown mouseup click", x, y, target=target, **page)


def keys(focus, **page):
    return events("keydown keypress keyup", target=focus, focus=focus, **page)


def login():
    """It has a typo that is put right later, a Tab, and a click on the background."""
    return [
        {"action": None, "dom": form()},
        *click(NAME, 60, 60),
        *keys(NAME),
        *keys(NAME, name="adx"),
        *keys(PASSWORD, name="adx"),
        *click(1, 150, 150, name="adx", password="x1"),
        *click(NAME, 60, 60, name="adx", password="x1"),
        *keys(NAME, name="adx", password="x1"),
        *click(BUTTON, 10, 180, name="ada", password="x1"),
    ]


def write_recording(path, states=None, **changes):
    recording = {"taskName": "login-user", "utterance": UTTERANCE, "rawReward": 1}
    path.write_text(json.dumps(recording | {"states": states or login()} | changes))


def rows_of(dom):
    """[1, E]"""
    return padded(observation_space(), [observe(actions_on(dom, GOAL), GOAL)])["actions"]["items"]
