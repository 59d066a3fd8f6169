"""scikit-learn's parameter protocol, without scikit-learn."""

import functools
import inspect
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, field, make_dataclass
from numbers import Integral
from typing import Any, ClassVar, Self, dataclass_transform

from fastreg._base.messages import suggestion

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 200


@dataclass_transform(eq_default=False)
class Parameterised:
    """An object whose constructor stores each argument, unchanged, under the argument's name.

    The package's own subclasses declare their parameters as a dataclass does its fields.
    """

    # The class whose defaults an argument of None stands for, so that `encoder__degree` can be set on it.
    _nested: ClassVar[dict[str, type[Parameterised]]] = {}
    _parameters: ClassVar[Mapping[str, Any]] = {}  # if not empty, it gives the order of the signature

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("fastreg."):
            cls.__init__ = _constructor(cls, cls._parameters)  # type: ignore[method-assign]

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        parameters = inspect.signature(cls).parameters.items()
        return {name: parameter.default for name, parameter in parameters}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments; with `deep`, also theirs, under names like `encoder__degree`."""
        parameters = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(parameters.items()):
            if deep and isinstance(value, Parameterised):
                parameters |= {f"{name}__{inner}": item for inner, item in value.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Change arguments, named as in `get_params`. A nested object is replaced by a changed copy."""
        values = self.get_params(deep=False)
        # Outer names first, so that `encoder__degree` applies to an `encoder` given in the same call.
        for key in sorted(parameters, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if inner and name in self._nested and values[name] is None:
                values[name] = self._nested[name]()
            if name not in values or (inner and not isinstance(values[name], Parameterised)):
                hint = suggestion(key, self.get_params())
                raise ValueError(f"Invalid parameter {key!r} for {type(self).__name__}. {hint}")
            if inner:
                copy = type(values[name])(**values[name].get_params(deep=False))
                values[name] = copy.set_params(**{inner: parameters[key]})
            else:
                values[name] = parameters[key]
        vars(self).update(values)
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={_BRIEF.repr(value)}"
            for name, default in self._defaults().items()
            if type(value := getattr(self, name)) is not type(default) or value != default
        )
        return f"{type(self).__name__}({', '.join(changed)})"


def is_integer(value: object) -> bool:
    return isinstance(value, int | Integral) and type(value) is not bool


def _constructor(kind: type, order: Iterable[str]) -> Any:
    """An `__init__` that stores the parameters which a class and its bases declare.

    The class does not itself become a dataclass: Dask would then take two fits with equal parameters as one.
    """
    declared = {}
    for ancestor in reversed(kind.__mro__):
        is_keyword = False
        for name, hint in inspect.get_annotations(ancestor).items():
            is_keyword |= hint is KW_ONLY
            if not name.startswith("_"):
                declared[name] = name, hint, field(default=getattr(kind, name), kw_only=is_keyword)
    in_order = [declared[name] for name in order or declared if name in declared]
    return vars(make_dataclass(kind.__name__, in_order, repr=False, eq=False))["__init__"]
