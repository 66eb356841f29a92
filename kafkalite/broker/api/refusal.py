"""Answering a request with an error, without carrying it out.

Kafka's responses have no common place for an error. Some have one code, some a code for each item,
and some one for each partition. So each API declares a `Refusal`, mostly of one of the kinds here.
Its guard uses that, and so do the faults of `kafkalite.testing`.

What is refused is taken out of the request, so that the function which handles it never sees it.

mypy infers the types of a refusal. It can from a lambda that takes a request or a response. For an
item or a result, give it a function that names their types, or it would settle for `Any`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, Protocol, TypeVar

from kafkalite.broker.api.context import Context, Handle, RequestPart, Verdict
from kafkalite.protocol.api import Api, Request, Response
from kafkalite.protocol.errors import ErrorCode

Item = TypeVar("Item")
Result = TypeVar("Result")

# The fields of a `RequestPart` that mean something for an API.
Selectors = tuple[Literal["topic", "partition"], ...]


class Refusal(ABC, Generic[Request, Response]):
    """Unless a subclass says otherwise, a request is one part, which names no topic."""

    selects_by: ClassVar[Selectors] = ()

    @abstractmethod
    def refuse(self, context: Context, request: Request, code: int) -> Response:
        """Refuse the whole request."""

    def parts(self, context: Context, request: Request) -> list[RequestPart]:
        return [(None, None)]

    async def refuse_parts(
        self,
        context: Context,
        request: Request,
        verdict: Verdict,
        handle: Handle[Request, Response],
    ) -> Response:
        """Refuse the parts for which `verdict` has an error, and let `handle` answer the rest."""
        if code := verdict(None, None):
            return self.refuse(context, request, code)
        return await handle(context, request)


@dataclass(frozen=True)
class Whole(Refusal[Request, Response]):
    """For a request that is carried out entirely or not at all."""

    response: Callable[[Context, Request, int], Response]

    def refuse(self, context: Context, request: Request, code: int) -> Response:
        return self.response(context, request, code)


@dataclass(frozen=True)
class PerItem(Refusal[Request, Response], Generic[Request, Response, Item, Result]):
    """For a request with a list of things to describe or change, and a result for each."""

    api: Api[Request, Response]
    result: Callable[[Item, int], Result]
    items: Callable[[Request], list[Item]]
    results: Callable[[Response], list[Result]]

    def refuse(self, context: Context, request: Request, code: int) -> Response:
        response = self.api.response_type()
        self.results(response).extend(self.result(item, code) for item in self.items(request))
        return response

    async def refuse_items(
        self,
        context: Context,
        request: Request,
        verdict: Callable[[Item], int],
        handle: Handle[Request, Response],
    ) -> Response:
        refused = take_out(self.items(request), verdict)
        response = await handle(context, request)
        self.results(response).extend(self.result(item, code) for item, code in refused)
        return response


class _Named(Protocol):
    @property
    def name(self) -> str | None: ...


Named = TypeVar("Named", bound=_Named)


class PerTopic(PerItem[Request, Response, Named, Result]):
    """For a request whose items are topics."""

    selects_by = ("topic",)

    def name(self, context: Context, topic: Named) -> str | None:
        return topic.name

    def parts(self, context: Context, request: Request) -> list[RequestPart]:
        return [(self.name(context, topic), None) for topic in self.items(request)]

    async def refuse_parts(
        self,
        context: Context,
        request: Request,
        verdict: Verdict,
        handle: Handle[Request, Response],
    ) -> Response:
        return await self.refuse_items(
            context, request, lambda topic: verdict(self.name(context, topic), None), handle
        )


@dataclass(frozen=True)
class PerPartition(Refusal[Request, Response], Generic[Request, Response, Result, Item]):
    """For a request with partitions under topics, whose response has the same layout."""

    api: Api[Request, Response]
    # Takes the refused partitions out of a request, and gives a result for each topic that had any.
    take_refused: Callable[[Context, Request, Verdict], Iterable[Result]]
    results: Callable[[Response], list[Result]]
    contents: Callable[[Result], tuple[Hashable, list[Item]]]  # as for `merge_topics`

    selects_by = ("topic", "partition")

    def refuse(self, context: Context, request: Request, code: int) -> Response:
        response = self.api.response_type()
        refused = self.take_refused(context, request, lambda _topic, _index: code)
        merge_topics(self.results(response), refused, self.contents)
        return response

    def parts(self, context: Context, request: Request) -> list[RequestPart]:
        parts: list[RequestPart] = []

        def note(topic: str | None, index: int | None) -> int:
            parts.append((topic, index))
            return 0  # so the request stays as it is

        list(self.take_refused(context, request, note))
        return parts

    async def refuse_parts(
        self,
        context: Context,
        request: Request,
        verdict: Verdict,
        handle: Handle[Request, Response],
    ) -> Response:
        refused = list(self.take_refused(context, request, verdict))
        response = await handle(context, request)
        merge_topics(self.results(response), refused, self.contents)
        return response


def take_out(items: list[Item], verdict: Callable[[Item], int]) -> list[tuple[Item, int]]:
    """Remove the items that have an error from the list, and return each with its code."""
    judged = [(item, verdict(item)) for item in items]
    items[:] = [item for item, code in judged if not code]
    return [(item, code) for item, code in judged if code]


def take_partitions(
    topic: str | None, partitions: list[Item], index: Callable[[Item], int], verdict: Verdict
) -> list[tuple[int, int]]:
    """`take_out` for the partitions of one topic. Returns the index and the code of each."""
    refused = take_out(partitions, lambda each: verdict(topic, index(each)))
    return [(index(each), code) for each, code in refused]


def merge_topics(
    results: list[Result],
    refused: Iterable[Result],
    contents: Callable[[Result], tuple[Hashable, list[Item]]],
) -> None:
    """Add refused topics to a response's. `contents` gives a topic's name or id, and partitions."""
    known = dict(map(contents, results))
    for topic in refused:
        key, partitions = contents(topic)
        if key in known:
            known[key] += partitions
        else:
            known[key] = partitions
            results.append(topic)


class _HasCode(Protocol):
    error_code: int


class _HasMessage(_HasCode, Protocol):
    error_message: str | None


WithCode = TypeVar("WithCode", bound=_HasCode)
WithMessage = TypeVar("WithMessage", bound=_HasMessage)


def explained(result: WithMessage) -> WithMessage:
    """Give a result the usual text of its error."""
    result.error_message = ErrorCode(result.error_code).description
    return result


def code_only(api: Api[Request, WithCode]) -> Refusal[Request, WithCode]:
    """The refusal that is an empty response, but for its `error_code`."""

    def refuse(context: Context, request: Request, code: int) -> WithCode:
        response = api.response_type()
        response.error_code = code
        return response

    return Whole(refuse)


def code_and_message(api: Api[Request, WithMessage]) -> Refusal[Request, WithMessage]:
    bare = code_only(api)
    return Whole(lambda context, request, code: explained(bare.refuse(context, request, code)))
