"""The base class of Result and Metrics, which exposes the library's reports."""

import json
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

from ._options import HTML, JSON, TABLE


class Reportable(ABC):
    @abstractmethod
    def _format_report(self, format: int) -> str: ...

    def __repr__(self) -> str:
        return self._format_report(TABLE).rstrip("\n")

    def _repr_html_(self) -> str:
        return self._format_report(HTML)

    def to_dict(self) -> dict[str, Any]:
        """Returns the JSON that the command prints with `--json`."""
        fields: dict[str, Any] = json.loads(self._format_report(JSON))
        return fields

    @cached_property
    def _json_fields(self) -> dict[str, Any]:
        return self.to_dict()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._json_fields:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._json_fields[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._json_fields})
