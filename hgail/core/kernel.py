"""`@kernel` compiles a pure function with XLA, and `@part` makes a class that it can take apart.

Among a kernel's arguments, however deeply nested, arrays and floats are inputs. Everything else
(ints, strings, None, spaces, shapes) is fixed at compilation. So runs that differ in a step size
or a seed share their compiled code. A kernel returns tensors, nested in any way.
"""

import dataclasses
import functools
import json
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast, dataclass_transform

import numpy as np
import optree
from gymnasium import Space

from hgail.core.backend import Tensor, tf
from hgail.core.program import EagerTensor, Program, is_tracing, to_tensor
from hgail.data.spaces import space_to_json
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, leaves

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_NAMESPACE = "hgail.kernel"
_ARRAYS = (np.ndarray, np.generic)
_MOST_PROGRAMS = 64  # For each kernel.


def unseen(default: Any = dataclasses.MISSING) -> Any:
    """A field of a part that kernels neither see nor depend on."""
    return dataclasses.field(default=default, repr=False, metadata={"unseen": True})


@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field, unseen))
def part(cls: type[T]) -> type[T]:
    """Make a dataclass whose fields a kernel treats as it does its other arguments."""
    cls = dataclasses.dataclass(eq=False)(cls)
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]
    names = [field.name for field in fields if not field.metadata.get("unseen")]
    # Nothing tracks the source of a user's class, so it joins the signature as an opaque object.
    origin = cls.__module__ if cls.__module__.startswith("hgail.") else cls

    def take_apart(instance: T) -> tuple[list[Any], None]:
        return [origin, *(getattr(instance, name) for name in names)], None

    def put_together(_: None, values: Sequence[Any]) -> T:
        instance = object.__new__(cls)
        vars(instance).update(zip(names, values[1:], strict=True))
        return instance

    optree.register_pytree_node(cls, take_apart, put_together, namespace=_NAMESPACE)
    return cls


def kernel(function: F) -> F:
    """Compile `function` once for each signature. Inside another kernel it is simply inlined."""
    programs: dict[Hashable, Program] = {}

    def program_for(*arguments: "_Arguments") -> Program:
        signature = tuple(group.signature for group in arguments)
        program = programs.get(signature)
        if program is None:
            if len(programs) >= _MOST_PROGRAMS:
                del programs[next(iter(programs))]
            program = programs[signature] = _compile(function, arguments)
        return program

    @functools.wraps(function)
    def call(*values: Any) -> Tree:
        if is_tracing():
            return function(*values)
        arguments = _Arguments(values)
        return program_for(arguments)(arguments.inputs)

    call.program_for = program_for  # type: ignore[attr-defined]
    return cast(F, call)


def is_kernel(function: Callable[..., Any]) -> bool:
    return hasattr(function, "program_for")


def bind(compiled: Callable[..., T], *leading: Any) -> Callable[..., T]:
    """`functools.partial` for a kernel that is called very often: `leading` is read only once."""
    fixed = _Arguments(leading)
    known: dict[Hashable, Program] = {}

    def call(*values: Any) -> T:
        rest = _Arguments(values)
        program = known.get(rest.signature)
        if program is None:
            program = known[rest.signature] = compiled.program_for(fixed, rest)  # type: ignore[attr-defined]
        return program(fixed.inputs + rest.inputs)

    return call


def resident(value: T) -> T:
    """Parts with their arrays as tensors, which are not copied at each call. For kernels only."""
    return optree.tree_map(
        lambda leaf: to_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf,
        value,  # type: ignore[arg-type, return-value]
        namespace=_NAMESPACE,
    )


def blueprint(value: Any) -> Hashable:
    """Equal for two nestings of parts if they are of the same kinds, with the same settings."""
    settings, structure = optree.tree_flatten(value, namespace=_NAMESPACE)
    return structure, tuple(map(_setting, settings))


def _setting(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray):
        return leaf.tobytes()
    fixed = leaf if isinstance(leaf, float) else _fixed(leaf)
    return (type(leaf), repr(getattr(leaf, "__dict__", leaf))) if type(fixed) is _Opaque else fixed


class _Arguments:
    """Values split into a program's inputs, and the signature that selects the program."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.leaves, self.structure = optree.tree_flatten(values, namespace=_NAMESPACE)
        self.inputs: list[Tensor] = []
        kinds: list[Hashable] = []
        floats = []
        for leaf in self.leaves:
            if type(leaf) is not EagerTensor:
                if isinstance(leaf, float):
                    floats.append(leaf)
                    kinds.append(float)
                    continue
                if not isinstance(leaf, _ARRAYS):
                    kinds.append(_fixed(leaf))
                    continue
                leaf = to_tensor(leaf)
            self.inputs.append(leaf)
            kinds.append((leaf._shape_tuple(), leaf._datatype_enum()))
        if floats:  # One tensor for all of them, since each input costs time at every call.
            self.inputs.append(to_tensor(np.array(floats, np.float32)))
        self.kinds = tuple(kinds)
        self.signature = self.structure, self.kinds

    def rebuild(self, inputs: Sequence[Tensor]) -> tuple[Any, ...]:
        """The values, with `inputs` in the place of arrays and floats."""
        arrays = iter(inputs)
        floats = iter(tf.unstack(inputs[-1]) if float in self.kinds else ())
        return self.structure.unflatten(
            next(floats) if kind is float else next(arrays) if type(kind) is tuple else leaf
            for leaf, kind in zip(self.leaves, self.kinds, strict=True)
        )


def _compile(function: Callable[..., Tree], arguments: Sequence[_Arguments]) -> Program:
    def flat(*tensors: Tensor) -> Tree:
        values: list[Any] = []
        for group in arguments:
            values += group.rebuild(tensors[: len(group.inputs)])
            tensors = tensors[len(group.inputs) :]
        return function(*values)

    opaque = any(isinstance(kind, _Opaque) for group in arguments for kind in group.kinds)
    name = f"{function.__module__}.{function.__qualname__}"
    nameable = name.startswith("hgail.") and "<" not in name and not opaque
    identity = repr((name, [group.signature for group in arguments])) if nameable else None
    inputs = [tensor for group in arguments for tensor in group.inputs]
    return Program(function.__name__, flat, inputs, identity)


class _Opaque:
    """An object that is not a part, such as a user's scheduler.

    If its attributes are all plain values, they identify it, and a twin shares its programs.
    """

    def __init__(self, value: Any) -> None:
        self.value = value
        attributes = getattr(value, "__dict__", None)
        # A built-in type, such as a function or a partial, keeps more than its attributes.
        plain = isinstance(attributes, dict) and type(value).__new__ is object.__new__
        plain = plain and all(type(x) in (bool, int, float, str) for x in leaves(attributes))
        self.identity = (type(value), repr(attributes)) if plain else id(value)

    def __hash__(self) -> int:
        return hash(self.identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Opaque) and other.identity == self.identity


_descriptions: dict[int, str] = {}


def _fixed(leaf: Any) -> Hashable:
    """What stands for a value that is fixed at compilation."""
    if isinstance(leaf, int | str):
        return repr(leaf)
    if not isinstance(leaf, Space | EnvSpec):
        return _Opaque(leaf)
    if id(leaf) not in _descriptions:
        data = leaf.to_json() if isinstance(leaf, EnvSpec) else space_to_json(leaf)
        _descriptions[id(leaf)] = json.dumps(data)
        weakref.finalize(leaf, _descriptions.pop, id(leaf))
    return _descriptions[id(leaf)]
