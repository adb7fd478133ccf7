"""`@kernel` compiles a pure function with XLA, and `@part` declares a class that kernels accept.

The arrays and floats among a kernel's arguments, however deeply nested, are run-time inputs. All
other values (ints, strings, None, spaces, shapes) are static. Runs that differ only in a step size
or a seed therefore share compiled code. A kernel returns any nested structure of tensors.

Whatever else a function reads is fixed when it is traced. So a trace lasts only until
`forget_traces`, unless a fingerprint shows that nothing that it could have read has changed.
"""

import dataclasses
import functools
import json
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, cast, dataclass_transform

import numpy as np
import optree
from gymnasium import Space

from hgail.core.backend import Tensor, tf
from hgail.core.fingerprint import fingerprint
from hgail.core.program import EagerTensor, Program, dtype_of, is_tracing, shape_of, to_tensor
from hgail.data.spaces import space_to_json
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, leaves

_NAMESPACE = "hgail.kernel"
_ARRAYS = (np.ndarray, np.generic)
_MAX_PROGRAMS = 64  # The number of compiled signatures that each kernel keeps.
_PLAIN = (bool, int, float, str, type(None))
_kernels: weakref.WeakSet[Any] = weakref.WeakSet()


def unseen(default: Any = dataclasses.MISSING) -> Any:
    """Declare a field of a part that is hidden from kernels and so never causes recompilation."""
    return dataclasses.field(default=default, repr=False, metadata={"unseen": True})


@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field, unseen))
def part[T](cls: type[T]) -> type[T]:
    """Make a dataclass whose fields a kernel treats as it does its other arguments.

    Any other attribute of an instance is static.
    """
    cls = dataclasses.dataclass(eq=False)(cls)
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]
    names = [field.name for field in fields if not field.metadata.get("unseen")]
    declared = {field.name for field in fields} | {
        name for name in dir(cls) if isinstance(getattr(cls, name, None), functools.cached_property)
    }

    def flatten(instance: T) -> tuple[list[Any], None]:
        attributes, others = vars(instance), None
        if not declared.issuperset(attributes):
            others = _Attributes({k: v for k, v in attributes.items() if k not in declared})
        return [others, *[getattr(instance, name) for name in names]], None

    def unflatten(_: None, values: Sequence[Any]) -> T:
        instance, (others, *given) = object.__new__(cls), values
        vars(instance).update(zip(names, given, strict=True), **others.values if others else {})
        return instance

    optree.register_pytree_node(cls, flatten, unflatten, namespace=_NAMESPACE)
    return cls


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` once for each signature. Inside another kernel it is simply inlined."""
    programs: dict[Hashable, Program] = {}  # By signature, until `forget_traces`.
    lasting: dict[Hashable, Program] = {}  # By identity.

    def program_for(*arguments: "_Arguments") -> Program:
        signature = tuple(group.signature for group in arguments)
        program = programs.get(signature)
        if program is None:
            identity = _identity(function, arguments)
            program = lasting.get(identity) or _compile(function, arguments, identity)
            _keep(programs, signature, program)
            if identity:
                _keep(lasting, identity, program)
        return program

    @functools.wraps(function)
    def call(*values: Any) -> Tree:
        if is_tracing():
            return function(*values)
        arguments = _Arguments(values)
        return program_for(arguments)(arguments.inputs)

    call.program_for = program_for  # type: ignore[attr-defined]
    call.forget = programs.clear  # type: ignore[attr-defined]
    _kernels.add(call)
    return cast(F, call)


def forget_traces(*kernels: Any) -> None:
    """Make `kernels`, by default all, run the Python of their next call and not of an earlier one.

    XLA compiles again only if the graph has changed.
    """
    _descriptions.clear()
    for each in kernels or list(_kernels):
        each.forget()


def _keep(programs: dict[Hashable, Program], key: Hashable, program: Program) -> None:
    programs[key] = program
    if len(programs) > _MAX_PROGRAMS:
        del programs[next(iter(programs))]


def is_kernel(function: Callable[..., Any]) -> bool:
    return hasattr(function, "program_for")


def bind[T](compiled: Callable[..., T], *leading: Any) -> Callable[..., T]:
    """Bind the `leading` arguments of a kernel, so that frequent calls flatten them only once."""
    fixed = _Arguments(leading)
    known: dict[Hashable, Program] = {}

    def call(*values: Any) -> T:
        rest = _Arguments(values)
        program = known.get(rest.signature)
        if program is None:
            program = known[rest.signature] = compiled.program_for(fixed, rest)  # type: ignore[attr-defined]
        return program(fixed.inputs + rest.inputs)

    return call


def resident[T](value: T) -> T:
    """Convert the arrays in parts to tensors, so that kernels do not copy them at every call."""
    return optree.tree_map(
        lambda leaf: to_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf,
        value,  # type: ignore[arg-type, return-value]
        namespace=_NAMESPACE,
    )


def blueprint(value: Any) -> Hashable:
    """Return a key that is equal for trees of parts with the same types and the same settings."""
    settings, structure = optree.tree_flatten(value, none_is_leaf=True, namespace=_NAMESPACE)
    return structure, tuple(map(_setting, settings))


def _setting(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray):
        return leaf.tobytes()
    if leaf is None or isinstance(leaf, _Attributes):  # The others may differ only in address.
        return tuple(x for x in (leaf.values.items() if leaf else ()) if type(x[1]) in _PLAIN)
    fixed = leaf if isinstance(leaf, float) else _static_key(leaf)
    return (type(leaf), repr(getattr(leaf, "__dict__", leaf))) if type(fixed) is _Opaque else fixed


class _Arguments:
    """A kernel's arguments, split into run-time inputs and the signature that selects a program."""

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
                    kinds.append(_static_key(leaf))
                    continue
                leaf = to_tensor(leaf)
            self.inputs.append(leaf)
            kinds.append((shape_of(leaf), dtype_of(leaf)))
        if floats:  # All floats share one tensor, because each input costs time at every call.
            self.inputs.append(to_tensor(np.array(floats, np.float32)))
        self.kinds = tuple(kinds)
        self.signature = self.structure, self.kinds

    def rebuild(self, inputs: Sequence[Tensor]) -> tuple[Any, ...]:
        """Return the arguments with their arrays and floats replaced by `inputs`."""
        arrays = iter(inputs)
        floats = iter(tf.unstack(inputs[-1]) if float in self.kinds else ())
        return self.structure.unflatten(
            next(floats) if kind is float else next(arrays) if type(kind) is tuple else leaf
            for leaf, kind in zip(self.leaves, self.kinds, strict=True)
        )


def _identity(function: Callable[..., Tree], arguments: Sequence[_Arguments]) -> str | None:
    """Return a string that determines the graph, or None if only tracing can tell."""
    if any(isinstance(kind, _Opaque) for group in arguments for kind in group.kinds):
        return None
    classes = (cls for group in arguments for cls in _node_types(group.structure))
    code = fingerprint([function, *dict.fromkeys(classes)])
    return code and repr((code, [group.signature for group in arguments]))


def _node_types(structure: optree.PyTreeSpec) -> Iterator[type | None]:
    yield structure.type
    for child in structure.children():
        yield from _node_types(child)


def _compile(
    function: Callable[..., Tree], arguments: Sequence[_Arguments], identity: str | None
) -> Program:
    def flat(*tensors: Tensor) -> Tree:
        values: list[Any] = []
        for group in arguments:
            values += group.rebuild(tensors[: len(group.inputs)])
            tensors = tensors[len(group.inputs) :]
        return function(*values)

    inputs = [tensor for group in arguments for tensor in group.inputs]
    return Program(function.__name__, flat, inputs, identity)


@dataclasses.dataclass
class _Attributes:
    """The attributes of a part that are not fields, such as those set by `__post_init__`."""

    values: dict[str, Any]


class _Opaque:
    """A static argument that is not a part, such as a user's scheduler.

    If all its attributes are plain values, objects with equal attributes share their programs.
    """

    def __init__(self, value: Any) -> None:
        self.value = value
        attributes = getattr(value, "__dict__", None)
        # A built-in type, such as a function or a partial, has state beyond its attributes.
        plain = isinstance(attributes, dict) and type(value).__new__ is object.__new__
        self.identity: object
        if isinstance(value, _Attributes):  # It is made anew at each call, unlike its values.
            named = value.values.items()
            self.identity = tuple((k, repr(v) if type(v) in _PLAIN else id(v)) for k, v in named)
        elif plain and all(type(x) in _PLAIN for x in leaves(attributes)):
            self.identity = type(value), repr(attributes)
        else:
            self.identity = id(value)

    def __hash__(self) -> int:
        return hash(self.identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Opaque) and other.identity == self.identity


_descriptions: dict[int, str] = {}


def _static_key(leaf: Any) -> Hashable:
    """Return the hashable value that represents a static argument in a signature."""
    if isinstance(leaf, int | str):
        return repr(leaf)
    if not isinstance(leaf, Space | EnvSpec):
        return _Opaque(leaf)
    if id(leaf) not in _descriptions:
        data = leaf.to_json() if isinstance(leaf, EnvSpec) else space_to_json(leaf)
        _descriptions[id(leaf)] = json.dumps(data)
        weakref.finalize(leaf, _descriptions.pop, id(leaf), None)
    return _descriptions[id(leaf)]
