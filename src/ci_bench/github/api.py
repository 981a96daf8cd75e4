"""One repository's REST API: typed answers, bounded retries, and advice when it refuses."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from github import Github
from pydantic import BaseModel, ValidationError

from ci_bench.errors import InfrastructureError
from ci_bench.github.retry import RefusedError, with_retries

Answer = TypeVar("Answer", bound=BaseModel)
Result = TypeVar("Result")

PAGE_SIZE = 100


class _Explained(RefusedError):
    """So that an attempt within an attempt gives its advice once."""


@dataclass(frozen=True)
class Purpose:
    doing: str
    """Follows "cannot" in a message."""
    permission: str
    """The line of `permissions:` that it needs."""

    def attempt(self, operation: Callable[[], Result]) -> Result:
        advice = {
            401: "GITHUB_TOKEN is wrong or has expired",
            403: f"add `{self.permission}` to the job's `permissions:`, "
            "or give the token that access",
            404: "check the repository and the number, and that the token can see them",
        }
        try:
            return with_retries(operation)
        except _Explained:
            raise
        except RefusedError as error:
            parts = [f"cannot {self.doing}: {error}", advice.get(error.http_status)]
            raise _Explained("; ".join(filter(None, parts)), error.http_status) from error


@dataclass(frozen=True)
class Api:
    client: Github
    repository: str

    def get(self, path: str, model: type[Answer], purpose: Purpose) -> Answer:
        return _validated(model, purpose.attempt(lambda: self.request("GET", path)), purpose)

    def listed(
        self, path: str, model: type[Answer], purpose: Purpose, *, under: str = "", **query: str
    ) -> Iterator[Answer]:
        """A page is fetched only when it is reached. `under` is the key of a wrapped list."""
        for number in itertools.count(1):
            paged = {**query, "per_page": PAGE_SIZE, "page": number}
            page = purpose.attempt(lambda: self.request("GET", path, query=paged))  # noqa: B023
            items = page.get(under) if under and isinstance(page, dict) else page
            if not isinstance(items, list):
                raise InfrastructureError(f"cannot {purpose.doing}: GitHub's answer is no list")
            yield from (_validated(model, item, purpose) for item in items)
            if len(items) < PAGE_SIZE:
                return

    def request(
        self,
        verb: str,
        path: str,
        *,
        query: dict[str, Any] | None = None,
        body: dict[str, Any] | None = None,
    ) -> Any:
        """One try."""
        address = f"/repos/{self.repository}/{path}"
        return self.client.requester.requestJsonAndCheck(verb, address, query, input=body)[1]


def _validated(model: type[Answer], document: object, purpose: Purpose) -> Answer:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "form"
        message = f"cannot {purpose.doing}: GitHub's answer has an unexpected {place}"
        raise InfrastructureError(message) from error
