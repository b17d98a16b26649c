"""Options as the extension module takes them, and the numbers of the library's enumerations.

The library's option table defines the keywords, and checks their values and their conflicts.
"""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import _core

TABLE, HTML, JSON, MODEL, FIRST_PAPER_FORMAT = range(5)  # oddsfit_format
PAGE = 9
PAPER_FORMATS = ("md", "csv", "html", "tex")
LANGUAGES = ("c", "sql")  # oddsfit_language
NUMBER_LIST, STRING_LIST, RULE_LIST, QUESTION_LIST = range(7, 11)  # oddsfit_option_type
LINEAR_PREDICTOR, PROBABILITY, BOTH_PROBABILITIES = range(3)  # result_kind of binding/predict.c

OPTION_TYPES = _core.list_options()

# The keys are those of OPTION_TYPES, "trace", and "cancel_flag": a bytearray of one byte, which
# another thread sets to cancel the call. A value of None selects the default.
Options: TypeAlias = dict[str, Any]
Rules: TypeAlias = Mapping[str, float] | float | None
Contrasts: TypeAlias = str | Iterable[str] | None
MissingTokens: TypeAlias = str | float | Iterable[str | float] | None
Link: TypeAlias = Literal["logit", "probit", "cloglog"]


class ReaderKeywords(TypedDict, total=False):
    """The keywords that specify how a file is read."""

    sep: str | None
    skip: int | None
    decimal: Literal[".", ","] | None
    dates: Literal["dmy", "mdy"] | None
    years_from: int | None
    encoding: str | None
    catalog: str | os.PathLike[str] | None
    codes: bool


def check_reader_keywords(keywords: ReaderKeywords) -> None:
    for unknown in keywords.keys() - ReaderKeywords.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {unknown!r}")


def convert_numbers(keyword: str, value: ArrayLike) -> list[float]:
    array = np.array(value, np.float64, ndmin=1)
    if array.ndim != 1 or len(array) == 0:
        raise ValueError(f"{keyword} has shape {array.shape}; pass a list of positive numbers")
    values: list[float] = array.tolist()
    return values


def convert_strings(keyword: str, value: Any) -> list[str]:
    is_sequence = isinstance(value, Iterable) and not isinstance(value, str)
    return list(map(str, value if is_sequence else [value]))


def convert_rules(keyword: str, value: Any) -> list[str]:
    """Returns "name=number" strings. The rule for "." comes first, so that others override it."""
    by_name = value if isinstance(value, Mapping) else {".": value}
    if not all(isinstance(k, str) and isinstance(v, numbers.Real) for k, v in by_name.items()):
        raise TypeError(
            f"{keyword} must be a number, or a dict from terms to numbers such as "
            f"{{'age': 0}}, not {value!r}"
        )
    return [f"{name}={float(by_name[name])!r}" for name in sorted(by_name, key=".".__ne__)]


def convert_contrasts(keyword: str, value: Any) -> list[object]:
    is_sequence = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return list(value) if is_sequence else [value]


LIST_CONVERTERS: dict[int, Any] = {
    NUMBER_LIST: convert_numbers,
    STRING_LIST: convert_strings,
    RULE_LIST: convert_rules,
    QUESTION_LIST: convert_contrasts,
}


def make_options(**keywords: Any) -> Options:
    """Omits None, and converts paths to strings and the values of list options to lists."""
    options: Options = {}
    for keyword, value in keywords.items():
        if value is None:
            continue
        if convert := LIST_CONVERTERS.get(OPTION_TYPES.get(keyword, -1)):
            value = convert(keyword, value)
        options[keyword] = os.fspath(value) if keyword == "catalog" else value
    return options


def find_choice(value: object, name: str, choices: tuple[str, ...]) -> int:
    """Returns the index of `value` in `choices`, ignoring letter case."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")
    return choices.index(value.lower())
