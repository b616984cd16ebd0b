"""Let a Python function take the search options as keywords, with their types and their help."""

import inspect
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, overload

from likecase.errors import QueryError
from likecase.search.options import METHODS, OPTIONS, Options

Keywords = ParamSpec("Keywords")
First = TypeVar("First", contravariant=True)
Second = TypeVar("Second", contravariant=True)
Result = TypeVar("Result", covariant=True)
OnProgress = Callable[[int, int], None]


class UnknownOptionError(QueryError, TypeError):
    """A keyword is no option. It is a TypeError too, as for any other Python function."""


class _Reporting(Protocol[First, Second, Result]):
    def __call__(
        self, first: First, second: Second, /, options: Options, *, on_progress: OnProgress
    ) -> Result: ...


class _ReportingByKeywords(Protocol[First, Second, Keywords, Result]):
    def __call__(
        self,
        first: First,
        second: Second,
        /,
        on_progress: OnProgress = ...,
        *args: Keywords.args,
        **kwargs: Keywords.kwargs,
    ) -> Result: ...


class _TakesOptions(Generic[Keywords]):
    """Replace a function's parameter `options` by a keyword for each field of `Options`.

    It is a class so that type checkers take those keywords from the constructor of `Options`.
    """

    def __init__(self, build: Callable[Keywords, Options]) -> None:
        self._build: Callable[..., Options] = build

    @overload
    def __call__(
        self, function: _Reporting[First, Second, Result]
    ) -> _ReportingByKeywords[First, Second, Keywords, Result]: ...

    @overload
    def __call__(
        self, function: Callable[[First, Second, Options], Result]
    ) -> Callable[Concatenate[First, Second, Keywords], Result]: ...

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)
        own = {name: each for name, each in signature.parameters.items() if name != "options"}

        @wraps(function)
        def with_keywords(*args: Any, **keywords: Any) -> Any:
            passed_on = {name: keywords.pop(name) for name in own if name in keywords}
            _refuse_unknown(keywords, function.__name__, [*OPTIONS, *own])
            return function(*args, options=self._build(**keywords), **passed_on)

        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=o.default, annotation=o.annotation
            )
            for name, o in OPTIONS.items()
        ]
        vars(with_keywords)["__signature__"] = signature.replace(parameters=[*own.values(), *added])
        with_keywords.__doc__ = f"{inspect.getdoc(function)}\n\n{_reference()}"
        return with_keywords


takes_options = _TakesOptions(Options)


def _refuse_unknown(given: Collection[str], function: str, known: list[str]) -> None:
    for name in given:
        if name not in OPTIONS:
            nearest = get_close_matches(name, known, n=1)
            advice = f"did you mean {nearest[0]}?" if nearest else f"it has {', '.join(OPTIONS)}"
            raise UnknownOptionError(f"{function} has no option {name}; {advice}")


def _reference() -> str:
    options = [f"    {option.name}: {option.meaning}" for option in OPTIONS.values()]
    methods = [f"    {method.name}: {method.summary}" for method in METHODS.values()]
    return "\n".join(["Options:", *options, "", "Methods:", *methods])
