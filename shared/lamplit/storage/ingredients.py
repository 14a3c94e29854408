"""What a validator is made of: its code, and the constants, tables and helpers of the app that it uses."""

import re
import sys
from collections.abc import Iterator, Sequence, Set
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property, partial
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType

from lamplit.storage.round_trip import has_fields


class _Names(str):
    """Of what the code calls or looks up. They are no texts of its own, and so no keys that it may read."""


def ingredients_of(validator: object, classes: Sequence[type] = (), *, max_table: int = sys.maxsize) -> list[object]:
    """Plain values that are the same in every process, which the `repr` of code or of a set is not.

    `classes` are those of the values that it is given, whose methods and constants it may use. A table with more
    than `max_table` entries is left out.
    """
    return list(_Reader(module_of(validator), classes, max_table).read(validator))


def module_of(validator: object) -> str | None:
    return getattr(getattr(validator, "func", validator), "__module__", None)


def is_in_app(module: str | None, apps_module: str | None) -> bool:
    """Whether `module` belongs to the same app as `apps_module`, and not to a library."""
    package, apps_package = ((it or "").partition(".")[0] for it in (module, apps_module))
    is_a_lone_module = not hasattr(sys.modules.get(package), "__path__")
    return package not in sys.stdlib_module_names and (package == apps_package or is_a_lone_module)


class _Reader:
    def __init__(self, module: str | None, classes: Sequence[type], max_table: int) -> None:
        self._classes = classes
        self._module = module
        self._max_table = max_table
        self._seen: dict[object, object] = {}

    def read(self, part: object, names: Set[str] = frozenset()) -> Iterator[object]:
        """`names` are those in the code that uses `part`, and so the attributes that it may look up."""
        # Dates are left out: one that is taken as the module loads differs between processes.
        if isinstance(part, str | bytes | int | float | Decimal | Enum | timedelta | None):
            yield part
        elif isinstance(part, re.Pattern):
            yield from (part.pattern, part.flags)
        elif isinstance(part, dict | MappingProxyType | list | tuple | Set) and len(part) > self._max_table:
            return
        elif isinstance(part, Set):
            yield from sorted((each for member in part for each in self.read(member)), key=repr)
        elif isinstance(part, tuple) or self._is_new(part, names):
            if isinstance(part, FunctionType):
                names = {*_names_in(part.__code__)}
            for each in self._parts_of(part, names):
                yield from self.read(each, names)

    def _parts_of(self, part: object, names: Set[str]) -> list[object]:
        match part:
            case dict() | MappingProxyType():
                return [(key, part[key]) for key in sorted(part, key=lambda key: repr(list(self.read(key))))]
            case list() | tuple():
                return list(part)
            case CodeType():
                return [part.co_code, _Names(" ".join(part.co_names)), *part.co_consts]
            case partial():
                return [part.func, part.args, part.keywords]
            case MethodType():
                owner = part.__self__ if isinstance(part.__self__, type) else type(part.__self__)
                self._classes = list(dict.fromkeys([*self._classes, owner]))
                return [part.__func__]
            case classmethod() | staticmethod():
                return [part.__func__]
            case property():
                return [part.fget]
            case cached_property():
                return [part.func]
            case FunctionType() if self._is_the_apps(part.__module__):
                used = [part.__globals__.get(name) for name in sorted(names)]
                used += [each for owner in self._classes for each in self._attributes(owner, names)]
                return [part.__code__, part.__defaults__, part.__kwdefaults__, *_closure_of(part), *used]
            case ModuleType() | type():
                return self._attributes(part, names)
            case _ if has_fields(part) and self._is_the_apps(type(part).__module__):
                return [type(part), *(getattr(part, "__dict__", {}).get(name) for name in sorted(names))]
        if not callable(part):
            return []
        name = getattr(part, "__name__", None)
        return [getattr(part, "__wrapped__", None) or (name and _Names(name))]

    def _attributes(self, owner: ModuleType | type, names: Set[str]) -> list[object]:
        spaces = [(it.__module__, it) for it in owner.__mro__] if isinstance(owner, type) else [(owner.__name__, owner)]
        own = [vars(it) for module, it in spaces if self._is_the_apps(module)]
        return [space[name] for space in own for name in sorted(names) if name in space]

    def _is_the_apps(self, module: str | None) -> bool:
        """A library's caches and counters differ between processes."""
        return is_in_app(module, self._module)

    def _is_new(self, part: object, names: Set[str]) -> bool:
        """Two functions may use different attributes of one object."""
        is_read_by_name = isinstance(part, ModuleType | type) or has_fields(part)
        visit = id(part), frozenset(names if is_read_by_name else ())
        is_new = visit not in self._seen
        self._seen[visit] = part
        return is_new


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _closure_of(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # The variable is not assigned yet.
            continue
