"""Conversion of the mouse and key events that MiniWoB++ records into demonstrations."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.data.files import existing, opened
from hgail.data.padding import padded
from hgail.domains.miniwob.observations import observation_space, observe
from hgail.domains.miniwob.pages import (
    Action,
    Element,
    Goal,
    Node,
    actions_on,
    elements_of,
    goal_of,
)
from hgail.errors import InputError

MAX_BYTES = 256 * 2**20  # The limit for one uncompressed recording.
_BEFORE_HANDLERS = 1  # The `timing` of the first of an event's two copies.


class Step(NamedTuple):
    dom: Node  # The page before the action.
    action: Action


def read_demonstrations(data: str | Path, task: str, min_reward: float) -> Demonstrations:
    """Read `data`, which is a recording, a folder of them, or a folder with a folder per task."""
    files, episodes, space = _files(data, task), [], observation_space()
    for file in files:
        try:
            recording = _read(file, task)
            goal, reward = goal_of(task, recording["utterance"]), float(recording["rawReward"])
            steps = steps_of(recording["states"], goal) if reward >= min_reward else []
            offered = [actions_on(step.dom, goal) for step in steps]
            observations = [observe(actions, goal) for actions in offered]
        except InputError:
            raise
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{file} is not a recording of MiniWoB, with an utterance, a rawReward and states "
                f"that each have an action and a dom: {error!r}."
            ) from error
        if steps:
            episodes.append(
                {
                    "observations": padded(space, observations),
                    "actions": [a.index(s.action) for a, s in zip(offered, steps, strict=True)],
                    "rewards": np.r_[np.zeros(len(steps) - 1), reward],
                    "terminal": True,
                }
            )
    if not episodes:
        raise InputError(
            f"None of the {len(files)} recordings in {data} has a click or typing, and a rawReward "
            f"of at least {min_reward}. Lower min_reward, or give others."
        )
    return Demonstrations.from_episodes(episodes, format="miniwob", source=str(data))


def steps_of(states: Sequence[Mapping[str, Any]], goal: Goal) -> list[Step]:
    """Convert events to steps. Text is read from the element, which handles typos and pasting.

    All the clicks and keys that enter one field form one step. A press without a click, or a click
    outside every leaf, is a step only if it had an effect.
    """
    gestures = gestures_in(states)
    edits = [g for g in gestures if g.element.takes_text and g.value != g.element.value]
    final = {g.element.identity: g.value for g in edits}
    steps: list[Step] = []
    begun: dict[tuple[int, str], Step] = {}
    for gesture in gestures:
        step, identity = Step(gesture.before, Action(gesture.element)), gesture.element.identity
        if identity in final:
            first = begun.setdefault(identity, step)
            field = _field_typed(str(gesture.value), goal, gesture.value == final[identity])
            if field is not None and gesture.value != gesture.element.value:
                steps.append(Step(first.dom, first.action._replace(field=field)))
                del begun[identity]
        elif gesture.kind == "click" or (
            gesture.kind == "slip" and (gesture.changed_the_page or gesture is gestures[-1])
        ):
            steps.append(step)
    return steps


def _field_typed(value: str, goal: Goal, is_final: bool) -> str | None:
    """Return the field that was typed. A final value may be a prefix, as with autocompletion."""
    exact = [name for name, text in goal.fields.items() if text == value]
    begun = [name for name, text in goal.fields.items() if text.lower().startswith(value.lower())]
    fitting = exact + begun if is_final else exact
    return fitting[0] if value and fitting else None


def _files(data: str | Path, task: str) -> list[Path]:
    wanted = f"a folder of recordings of {task} as data"
    path = existing(data, wanted)
    if path.is_file():
        return [path]
    folder = path / task if (path / task).is_dir() else path
    if not (files := sorted([*folder.glob("[!.]*.json"), *folder.glob("[!.]*.json.gz")])):
        raise InputError(f"{data} holds no .json or .json.gz files. Give {wanted}.")
    return files


def _read(file: Path, task: str) -> Any:
    with opened(file) as stream:
        content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"it has over {MAX_BYTES >> 20} MiB.")
        try:
            recording = json.loads(content)
        except json.JSONDecodeError as error:
            raise InputError(f"it is not JSON: {error}.") from error
    if (recorded := recording.get("taskName", task)) != task:
        raise InputError(f"{file} is a recording of {recorded}, but the task is {task}.")
    return recording


class Gesture(NamedTuple):
    """A click, a run of keys in one element, or a slip: a press that clicks no leaf."""

    kind: Literal["click", "slip", "keys"]
    element: Element  # The element before the gesture.
    before: Node
    after: Node

    @property
    def value(self) -> str | bool | None:
        """The element's value after the gesture."""
        same = (e for e in elements_of(self.after) if e.identity == self.element.identity)
        return next(same, self.element).value

    @property
    def changed_the_page(self) -> bool:
        before, after = (
            [(e.tag, e.text, e.classes, e.value, e.box) for e in elements_of(dom)]
            for dom in (self.before, self.after)
        )
        return before != after


def gestures_in(states: Sequence[Mapping[str, Any]]) -> list[Gesture]:
    found: list[Gesture] = []
    previous = None
    for state in states:
        event, dom = state["action"], state["dom"]
        if not event or int(event.get("timing", _BEFORE_HANDLERS)) != _BEFORE_HANDLERS:
            continue
        kind = event["type"]
        if kind == "click" and previous in ("mousedown", "mouseup", "click") and found:
            # A label forwards its click to its input, which is the better target to record.
            found[-1] = _mouse_gesture(found[-1].before, dom, event)
        elif kind in ("mousedown", "click"):  # A click with no press is Enter or the space bar.
            found.append(_mouse_gesture(dom, dom, event))
        elif kind in ("keydown", "keypress"):
            focused = next((e for e in elements_of(dom) if e.focused), None)
            typing_in = found[-1].element.identity if found and found[-1].kind == "keys" else None
            if focused and focused.identity != typing_in:
                found.append(Gesture("keys", focused, dom, dom))
        previous = kind
    afterwards = [*(gesture.before for gesture in found[1:]), states[-1]["dom"]]
    return [gesture._replace(after=dom) for gesture, dom in zip(found, afterwards, strict=False)]


def _mouse_gesture(before: Node, dom: Node, event: Mapping[str, Any]) -> Gesture:
    """Return a gesture on the leaf nearest to the event, within any recorded target."""
    target, leaves = next(_marked_targets(dom), dom), list(elements_of(before))
    inside = {element.identity for element in elements_of(target)}

    def distance(element: Element) -> float:
        left, top, right, bottom = element.box
        x, y = event["x"], event["y"]
        return math.hypot(max(left - x, x - right, 0), max(top - y, y - bottom, 0))

    candidates = [element for element in leaves if element.identity in inside] or leaves
    nearest = min(reversed(candidates), key=distance)  # Later elements are drawn on top.
    hit = event["type"] == "click" and not (target["children"] and distance(nearest))
    return Gesture("click" if hit else "slip", nearest, before, dom)


def _marked_targets(node: Node) -> Iterator[Node]:
    if node.get("recordingTarget"):
        yield node
    for child in node["children"]:
        yield from _marked_targets(child)
