"""A recording's raw events, joined into gestures: a click, or a run of keys in one element."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from hgail.domains.miniwob.pages import Element, Node, elements_of

_BEFORE_HANDLERS = 1  # The `timing` of the first of an event's two copies.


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
