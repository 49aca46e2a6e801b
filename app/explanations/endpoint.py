"""The operator's OpenAI-compatible endpoint."""

import time
from typing import Any

import httpx
from pydantic import BaseModel, Field, ValidationError

from app.core.errors import RemoteError, UserError
from app.core.http_client import TIMEOUT, http_client
from app.core.settings import Settings
from app.explanations.answer import Explanation, check_answer, plain_text
from app.explanations.question import Question

# An answer takes about 200. A reasoning model's thoughts count too.
MAX_TOKENS = 1000
MAX_REPLY_BYTES = 100_000


class _Message(BaseModel):
    # None if the model refused.
    content: str | None = None


class _Choice(BaseModel):
    message: _Message


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _Fault(BaseModel):
    message: str


class _Refusal(BaseModel):
    error: _Fault


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        if not (settings.explain_url and settings.explain_model):
            raise UserError("Set CITRIAGE_EXPLAIN_URL and CITRIAGE_EXPLAIN_MODEL first; see docs/explanations.md.")
        self._settings, self.model = settings, settings.explain_model
        self._key = settings.explain_api_key.get_secret_value() if settings.explain_api_key else ""

    def explain(self, question: Question) -> Explanation:
        """Raises RemoteError if there is no answer, and Dropped for a bad one."""
        return check_answer(question, self.ask(question), self.model)

    def request(self, question: Question) -> dict[str, Any]:
        schema = {"name": "explanation", "strict": True, "schema": question.schema}
        body = {
            "model": self.model,
            "messages": question.messages,
            "response_format": {"type": "json_schema", "json_schema": schema},
            "max_completion_tokens": MAX_TOKENS,
        }
        return {name: value for name, value in (body | self._settings.explain_parameters).items() if value is not None}

    def ask(self, question: Question) -> str:
        """The model's words, unchecked. A request is never repeated, since each may be paid for."""
        try:
            status, content = self._post(self.request(question))
        except httpx.TimeoutException:
            raise RemoteError(f"No answer from the model within {self._settings.explain_timeout_seconds:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RemoteError(f"No answer from the model ({type(error).__name__})") from None
        if status != httpx.codes.OK:
            raise RemoteError(f"The model's server answered {status}{self._reason(content)}", status)
        try:
            return _Completion.model_validate_json(content).choices[0].message.content or ""
        except ValidationError:
            raise RemoteError("The model's server did not reply with a chat completion", status) from None

    def _post(self, body: dict[str, Any]) -> tuple[int, bytes]:
        url, seconds = f"{self._settings.explain_url}/chat/completions", self._settings.explain_timeout_seconds
        headers = {b"Authorization": f"Bearer {self._key}".encode()} if self._key else {}
        timeout, deadline = httpx.Timeout(seconds, connect=TIMEOUT.connect), time.monotonic() + seconds
        content = b""
        with (
            http_client(self._settings.ca_file) as client,
            client.stream("POST", url, json=body, headers=headers, timeout=timeout) as response,
        ):
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise RemoteError(f"The model's reply is larger than {MAX_REPLY_BYTES:,} bytes")
                # httpx's own limit starts again with every byte that comes.
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the deadline has passed")
        return response.status_code, content

    def _reason(self, content: bytes) -> str:
        try:
            message = _Refusal.model_validate_json(content).error.message
        except ValidationError:
            return ""
        return ": " + plain_text((message.replace(self._key, "***") if self._key else message)[:300])
