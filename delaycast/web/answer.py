"""What a request is answered with."""

import gzip
import json
from http import HTTPStatus
from typing import Any, NamedTuple, Self

from delaycast.errors import DelaycastError, UsageError
from delaycast.web.parameters import NotFoundError

_WORTH_COMPRESSING = 2048


class Answer(NamedTuple):
    body: bytes
    status: int = HTTPStatus.OK
    kind: str = "application/json"
    headers: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, document: dict[str, Any], status: int = HTTPStatus.OK) -> Self:
        return cls(json.dumps(document).encode() + b"\n", status)

    @classmethod
    def of_error(cls, error: DelaycastError) -> Self:
        statuses = {UsageError: HTTPStatus.BAD_REQUEST, NotFoundError: HTTPStatus.NOT_FOUND}
        return cls.of({"error": str(error)}, statuses.get(type(error), HTTPStatus.SERVICE_UNAVAILABLE))

    def compressed(self) -> Self:
        if len(self.body) < _WORTH_COMPRESSING:
            return self
        return self._replace(body=gzip.compress(self.body, 1), headers=(*self.headers, ("Content-Encoding", "gzip")))
