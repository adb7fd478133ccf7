"""The contents of a page: its goal, the leaves of its DOM, and the available actions."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

Node = Mapping[str, Any]  # A node of the tree from MiniWoB's `core.getDOMInfo`.

_NOT_FOR_TEXT = "button checkbox color file image radio range reset submit"


class Goal(NamedTuple):
    utterance: str
    fields: dict[str, str]


class Element(NamedTuple):
    """A leaf of the DOM. A text node among other children has the tag "t"."""

    ref: int  # The target of a click on it. For a text node, this is its parent.
    tag: str
    text: str
    id: str
    classes: str
    color: str
    value: str | bool | None
    box: tuple[float, float, float, float]  # Left, top, right and bottom, in pixels.
    focused: bool
    clicked: bool  # Whether it was clicked in this episode.
    ancestors: tuple[int, ...]  # Their refs, from the parent up.

    @property
    def identity(self) -> tuple[int, str]:
        """An identifier that is stable in an episode. A recorded ref alone may not be unique."""
        return self.ref, self.tag

    @property
    def takes_text(self) -> bool:
        if self.tag.startswith("input_"):
            return self.tag.removeprefix("input_") not in _NOT_FOR_TEXT.split()
        return self.tag == "textarea"


class Action(NamedTuple):
    """Click the element, and then type the value of the goal's `field`, if there is one."""

    element: Element
    field: str | None = None

    def describe(self, goal: Goal) -> str:
        element = self.element
        name = f"{element.tag}#{element.id}" if element.id else element.tag
        if element.text:
            name += f" {element.text!r}"
        target = f"<{name}> at ({element.box[0]:.0f}, {element.box[1]:.0f})"
        if self.field is None:
            return f"click {target}"
        return f"type {self.field} {goal.fields[self.field]!r} into {target}"


def goal_of(task: str, utterance: str | Mapping[str, Any]) -> Goal:
    """Return the goal. If the page lists no fields, the `miniwob` package extracts them."""
    from miniwob.fields import get_field_extractor

    fields: Any = {}
    if isinstance(utterance, Mapping):
        utterance, fields = utterance["utterance"], utterance["fields"]
    else:
        with suppress(KeyError, ValueError):  # A goal may have no fields.
            fields = get_field_extractor(task)(utterance)
    return Goal(str(utterance), {name: str(value) for name, value in dict(fields).items()})


def elements_of(node: Node, above: tuple[Node, ...] = ()) -> Iterator[Element]:
    """Yield the leaves in document order."""
    if node["children"]:
        for child in node["children"]:
            yield from elements_of(child, (node, *above))
        return
    owner = above[0] if node["tag"] == "t" else node
    left, top, classes = node["left"], node["top"], owner.get("classes")
    yield Element(
        ref=owner["ref"],
        tag=node["tag"].lower(),
        text=node.get("text", ""),
        id=owner.get("id", ""),
        classes=classes if isinstance(classes, str) else "",  # An SVG element's is an object.
        color=owner.get("bgColor", ""),
        value=node.get("value"),
        box=(left, top, left + node["width"], top + node["height"]),
        focused=bool(node.get("focused")),
        clicked=bool(owner.get("tampered")),
        ancestors=tuple(ancestor["ref"] for ancestor in above),
    )


def actions_on(dom: Node, goal: Goal) -> list[Action]:
    """List a click on each leaf, followed by typing each field into each text input."""
    elements = list(elements_of(dom))
    typing = [Action(e, field) for e in elements if e.takes_text for field in goal.fields]
    return [*map(Action, elements), *typing]
