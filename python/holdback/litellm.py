"""A guardrail for LiteLLM's proxy.

LiteLLM's objects are written out in their wire format, gated, and read back.
"""

import json
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

from fastapi import HTTPException
from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.types.guardrails import GuardrailEventHooks
from litellm.types.llms.base import BaseLiteLLMOpenAIResponseObject
from pydantic import BaseModel

from ._core import SSEDecoder
from ._errors import FAILURE_MESSAGE, Withheld
from ._gate import Gate
from ._guards import Unit
from ._http.bodies import once
from ._http.headers import as_text
from ._http.pseudonyms import key_from_environment
from ._http.replies import PROMPT_REFUSED, ROUTE_REFUSED, refusal
from ._http.routes import PASS, REFUSE
from ._http.settings import Chooser, Gates, HttpSettings
from ._policy import Policy
from .audit import JSONLinesSink
from .routing import Request

__all__ = ["Guardrail"]

# The members of LiteLLM's request that go to the model. The others are its own bookkeeping.
_PROMPT_KEYS = (
    *("messages", "prompt", "suffix", "input", "instructions", "system", "prediction"),
    *("tools", "functions", "contents", "systemInstruction", "system_instruction"),
    *("preamble", "context", "documents"),
)
_CARRIED = "_holdback_gates"  # an attribute of a request's logging object
_FIRST_OF_TWO = "holdback_first_of_two"  # a member of its data


class Guardrail(CustomGuardrail):  # type: ignore[misc]
    """Configured from LiteLLM's YAML with `policy`, `input_policy`, `unit`, `audit`, `shadow`
    and `routes`, or from a subclass with `gate`, `input_gate` and `choose`.

    `pseudonym_key` defaults to the environment's `HOLDBACK_PSEUDONYM_KEY`.
    """

    def __init__(
        self,
        *,
        gate: Gate | None = None,
        input_gate: Gate | None = None,
        choose: Chooser | None = None,
        policy: str | None = None,
        input_policy: str | None = None,
        unit: Unit | None = None,
        audit: str | None = None,
        shadow: bool | None = None,
        routes: Mapping[str, str] | None = None,
        keep_alive: float | None = 10,
        pseudonym_key: str | bytes | None = None,
        **litellm_params: Any,
    ) -> None:
        if gate is None:
            gate = Gate(
                Policy.load(policy) if policy else Policy.default(),
                unit=unit or "prefix",
                audit=JSONLinesSink(audit) if audit else None,
                shadow=shadow is True,
                store=False,
            )
        elif policy or unit or audit or shadow:
            raise ValueError("give either gate, or policy, unit, audit and shadow")
        if input_policy:
            input_gate = gate.derive(policy=Policy.load(input_policy), unit="answer")
        if input_gate or choose:  # the variable may be meant for another guardrail
            pseudonym_key = key_from_environment() if pseudonym_key is None else pseudonym_key
        elif policy and gate._makes_tokens:
            raise ValueError(
                "policy has pseudonyms, but prompts would go upstream as they are; "
                "name a policy with pseudonyms as input_policy"
            )
        self._holdback = HttpSettings(
            gate,
            routes,
            choose=choose,
            input_gate=input_gate,
            keep_alive=keep_alive,
            pseudonym_key=pseudonym_key,
        )
        # Whatever `mode` says: without either hook, prompts or answers would pass unchecked.
        litellm_params["event_hook"] = [GuardrailEventHooks.pre_call, GuardrailEventHooks.post_call]
        super().__init__(**litellm_params)

    async def _choose(self, key: Any, data: Mapping[str, Any]) -> Gates:
        incoming = data.get("proxy_server_request") or {}
        request = Request(
            method=incoming.get("method") or "POST",
            path=key.request_route or "/",
            headers={name.lower(): text for name, text in (incoming.get("headers") or {}).items()},
            json=data,
            native=key,
        )
        model = data.get("model")
        try:
            return await self._holdback.gates_for(request, model if type(model) is str else None)
        except Withheld as withheld:
            raise _http_error(withheld, PROMPT_REFUSED) from None

    async def _gates(self, key: Any, data: Mapping[str, Any]) -> tuple[Gates, str]:
        """The gates for a request, and its format or `PASS`."""
        gates = await self._choose(key, data)
        treatment = self._holdback.routes.find(gates.request.method, gates.request.path) or REFUSE
        if treatment == REFUSE:
            refused = await gates.refuse_route()
            if not gates.output.shadow:
                raise _http_error(refused, ROUTE_REFUSED)
        return gates, PASS if treatment == REFUSE else treatment

    async def _answer_gates(self, key: Any, data: Mapping[str, Any]) -> tuple[Gates, str]:
        """Those that the prompt left, or else new ones, which allow and restore nothing of it."""
        if carried := _Carried.of(data).get(id(self)):
            return carried
        gates, format = await self._gates(key, data)
        if not gates.output._needs_request:
            return gates, format
        sent, flaw = _prompt_of(data)
        try:
            return await gates.answering(None, sent, flaw), format
        except Withheld as withheld:
            raise _http_error(withheld) from None

    async def async_pre_call_hook(
        self, user_api_key_dict: Any, cache: Any, data: dict[str, Any], call_type: Any
    ) -> dict[str, Any]:
        gates, format = await self._gates(user_api_key_dict, data)
        prompt, flaw = _prompt_of(data)
        try:
            if flaw and gates.input is not None:
                raise Withheld(flaw)
            sent, carried = None, _Carried.of(data)
            if earlier := carried.get(id(self)):  # both records must name the one answer
                gates = replace(gates, promised=earlier[0].promised)
            if (approved := await gates.check_prompt(prompt, has_answer=format != PASS)) != prompt:
                data.update(json.loads(sent := approved))
            # A later call sees tokens, or what LiteLLM has retrieved: not the client's prompt.
            if id(self) not in carried:
                if format != PASS:
                    gates = await gates.answering(prompt, sent, flaw)
                carried[id(self)] = gates, format
        except Withheld as withheld:
            raise _http_error(withheld, PROMPT_REFUSED) from None
        return data

    async def async_post_call_success_deployment_hook(
        self, request_data: dict[str, Any], response: Any, call_type: Any
    ) -> Any:
        """A model's own guardrail sees a whole answer twice, and restores only the second time.

        The second would redact a restored value, and LiteLLM caches the answer in between.
        """
        marked = request_data | {_FIRST_OF_TWO: self}
        return await super().async_post_call_success_deployment_hook(marked, response, call_type)

    async def async_post_call_success_hook(
        self, data: dict[str, Any], user_api_key_dict: Any, response: Any
    ) -> Any:
        gates, format = await self._answer_gates(user_api_key_dict, data)
        if format == PASS:
            return response
        body = _as_json(response).encode()
        vault = None if data.get(_FIRST_OF_TWO) is self else gates.restore
        try:
            async with gates.wire(once(body), format, body=True, vault=vault) as attempt:
                approved = b"".join([piece async for piece in attempt])
        except Withheld as withheld:
            raise _http_error(withheld) from None
        if approved == body:
            return response
        if attempt.outcome and attempt.id.encode() in approved:
            raise _http_error(Withheld(attempt.outcome.reason, attempt_id=attempt.id))
        return _rebuilt(response, json.loads(approved))

    async def async_post_call_streaming_iterator_hook(
        self, user_api_key_dict: Any, response: Any, request_data: dict[str, Any]
    ) -> AsyncGenerator[Any, None]:
        gates, format = await self._answer_gates(user_api_key_dict, request_data)
        if format == PASS:
            async for item in response:
                yield item
            return
        items = _Items(gates.output, format)
        attempt = gates.wire(
            items.written(response),
            format,
            keep_alive=self._holdback.keep_alive,
            vault=gates.restore,
        )
        try:
            async with attempt:
                async for data in attempt:
                    for item in items.read(data):
                        yield item
        except Withheld as withheld:
            raise _http_error(withheld) from None

    async def async_post_call_failure_hook(
        self,
        request_data: dict[str, Any],
        original_exception: Exception,
        user_api_key_dict: Any,
        traceback_str: str | None = None,
    ) -> HTTPException | None:
        """A provider's error can quote the model, and LiteLLM passes its message on."""
        if not hasattr(original_exception, "llm_provider") or not self.should_run_guardrail(
            request_data, GuardrailEventHooks.post_call
        ):
            return None
        status = getattr(original_exception, "status_code", 502)
        message = str(original_exception).encode(errors="replace")
        try:
            gates = await self._choose(user_api_key_dict, request_data)
            if gates.output._needs_request:
                gates = await gates.answering(None, *_prompt_of(request_data))
            approved = await gates.check_error(message)
        except Exception:  # LiteLLM would ignore it and send the original
            approved = FAILURE_MESSAGE.encode()
        if approved == message:
            return None
        # On /v1/messages LiteLLM ignores what this hook returns, and reads the original again.
        text = approved.decode()
        original_exception.args = (text,)
        vars(original_exception).update(message=text, provider_specific_fields=None)
        return HTTPException(status, text)


class _Carried(dict[int, tuple[Gates, str]]):
    """A request's gates and format, by guardrail, between its hooks.

    They ride on LiteLLM's logging object, and end with it. A client can set any id or metadata in
    `data`, but JSON has no attributes.
    """

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> "_Carried":
        attributes = getattr(data.get("litellm_logging_obj"), "__dict__", {})
        carried: _Carried = attributes.setdefault(_CARRIED, cls())
        return carried

    def __deepcopy__(self, _memo: object) -> Self:
        return self  # LiteLLM copies requests, and a gate cannot be copied


class _Items:
    """Turns a stream's items into server-sent events, and approved events back into items."""

    def __init__(self, gate: Gate, format: str) -> None:
        self._decoder = SSEDecoder(limits=gate.limits)
        self._format = format
        self._waiting: deque[tuple[str, Any]] = deque()
        self._example: Any = None  # None while the items are bytes already

    async def written(self, items: AsyncIterable[Any]) -> AsyncIterator[bytes]:
        async for item in items:
            if isinstance(item, str | bytes):
                yield item.encode() if isinstance(item, str) else item
                continue
            payload, self._example = _as_json(item), item
            self._waiting.append((payload, item))
            yield f"data: {payload}\n\n".encode()
        if self._example is not None and self._format == "openai-chat":
            yield b"data: [DONE]\n\n"  # as LiteLLM itself will, after this hook

    def read(self, data: bytes) -> Iterator[Any]:
        if self._example is None or data.startswith(b":"):
            yield data
            return
        for event in self._decoder.push(data):
            if self._waiting and self._waiting[0][0] == event.data:
                yield self._waiting.popleft()[1]  # with all that LiteLLM has attached to it
                continue
            fields = None if event.data == "[DONE]" else json.loads(event.data)
            if fields and fields.get("error"):
                name = "" if event.event == "message" else f"event: {event.event}\n"
                yield f"{name}data: {event.data}\n\n".encode()
            elif fields:
                original = self._waiting.popleft()[1] if self._waiting else self._example
                yield _rebuilt(original, fields, is_event=self._format == "openai-responses")


def _prompt_of(data: Mapping[str, Any]) -> tuple[bytes, str | None]:
    """What goes to the model, and a reason code if it cannot be written as JSON."""
    prompt = _as_json({key: data[key] for key in _PROMPT_KEYS if key in data}).encode()
    return prompt, "invalid_event" if prompt == b"null" else None


def _as_json(item: Any) -> str:
    if isinstance(item, BaseModel):
        return item.model_dump_json(exclude_none=True, warnings=False)
    try:
        return json.dumps(item, default=lambda part: part.model_dump(exclude_none=True))
    except (AttributeError, TypeError, ValueError):
        return "null"  # which no format accepts


def _rebuilt(original: Any, fields: dict[str, Any], *, is_event: bool = False) -> Any:
    if not isinstance(original, BaseModel):
        return fields
    # Each event has a class of its own, and the gate may have dropped the one that came before.
    item = (BaseLiteLLMOpenAIResponseObject if is_event else type(original))(**fields)
    if hasattr(original, "_hidden_params"):
        item._hidden_params = original._hidden_params  # type: ignore[union-attr]
    return item


def _http_error(withheld: Withheld, message: str = FAILURE_MESSAGE) -> HTTPException:
    reply = refusal(None, withheld, message=message)
    headers = as_text([header for header in reply.headers if not header[0].startswith(b"content")])
    detail = {"error": message, "reason": withheld.reason, "attempt_id": withheld.attempt_id}
    return HTTPException(reply.status, detail, headers)
