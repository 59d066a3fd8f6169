"""scikit-learn's parameter protocol, without scikit-learn."""

import functools
import inspect
import reprlib
from numbers import Integral
from typing import Any, ClassVar, Self

from fastreg._base.messages import suggestion

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 200


class Parameterised:
    """An object whose constructor stores each argument, unchanged, under the argument's name."""

    # The class whose defaults an argument of None stands for, so that `encoder__degree` can be set on it.
    _nested: ClassVar[dict[str, type["Parameterised"]]] = {}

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
