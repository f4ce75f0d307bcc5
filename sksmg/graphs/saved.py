"""The versioned state that pickle, joblib and skops all save."""

import inspect
from typing import Any

FORMAT_VERSION = 1


class SavedState:
    """Stamps an estimator's state with the format version, and refuses a newer one."""

    def __getstate__(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "attributes": self._to_saved(dict(vars(self)))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.get("format_version")
        if not isinstance(version, int) or version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, but this version of "
                f"sksmg reads formats up to {FORMAT_VERSION}. Upgrade sksmg to load it."
            )
        # A parameter that is newer than the file takes its default.
        parameters = inspect.signature(type(self)).parameters
        defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
        vars(self).update(defaults | self._from_saved(dict(state["attributes"])))

    def _to_saved(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return attributes

    def _from_saved(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return attributes
