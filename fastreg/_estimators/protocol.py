"""What scikit-learn asks of a regressor. Only methods that serve scikit-learn import it."""

import copy
import inspect
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self, cast

from fastreg._base import Parameterised, suggestion
from fastreg._data.encoder import Encoder, HasEncoding
from fastreg._results.records import Fitted

_ROUTED_METHODS = ("fit", "partial_fit", "score")


class Regressor(HasEncoding):
    _: KW_ONLY
    encoder: Encoder | None = None

    # Replaced whole at the end of a fit, so that an error or Ctrl-C leaves the estimator as it was.
    _state = cast(Fitted | None, None)
    _nested: ClassVar[dict[str, type[Parameterised]]] = {"encoder": Encoder}

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn's metadata routing for `sample_weight` or `groups`: True, False or an alias."""
        return self._set_request("fit", aliases)

    def set_partial_fit_request(self, **aliases: bool | str | None) -> Self:
        """Like `set_fit_request`, for `partial_fit`."""
        return self._set_request("partial_fit", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Like `set_fit_request`, for `score`."""
        return self._set_request("score", aliases)

    def get_metadata_routing(self) -> Any:
        """The requests made so far, as scikit-learn's `MetadataRequest`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in _ROUTED_METHODS:
            for name in self._metadata_of(method):
                getattr(request, method).add_request(param=name, alias=None)
        return request

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        encoder = self.encoder if isinstance(self.encoder, Encoder) else Encoder()
        return Tags(
            "regressor",
            TargetTags(required=True, multi_output=True),
            regressor_tags=RegressorTags(),
            input_tags=encoder.__sklearn_tags__().input_tags,
        )

    def _metadata_of(self, method: str) -> list[str]:
        """The arguments of a method after X and y."""
        return list(inspect.signature(getattr(self, method)).parameters)[2:] if hasattr(self, method) else []

    def _set_request(self, method: str, aliases: dict[str, bool | str | None]) -> Self:
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "Metadata routing is off. Call sklearn.set_config(enable_metadata_routing=True) first."
            )
        request, names = self.get_metadata_routing(), self._metadata_of(method)
        for name, alias in aliases.items():
            if name not in names:
                hint = suggestion(name, names) if names else "There is no such method."
                raise TypeError(f"{type(self).__name__}.{method} takes no {name!r}. {hint}")
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = request  # under this name, scikit-learn's clone carries it over
        return self
