"""The options that every integration takes, and the gates that they give one request."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias, TypedDict

from .._errors import Withheld
from .._gate import Attempt, Gate
from .._gate.calls import log
from .._gate.values import Identity, Labels, Source, check_keep_alive, identify, new_id
from .._vault import Vault, checked_key
from ..routing import Choice, Request
from .blocking import Strand
from .labels import labels_of
from .prompts import answering
from .pseudonyms import check_key_suits
from .routes import Routes

Chooser: TypeAlias = Callable[[Request], Choice | Awaitable[Choice | None] | None]

_NO_PROMPT = b"{}"
_NO_LABELS = Labels()


class HttpOptions(TypedDict, total=False):
    choose: Chooser | None
    input_gate: Gate | None
    keep_alive: float | None
    max_request_bytes: int
    pseudonym_key: str | bytes | None


@dataclass(frozen=True, slots=True, repr=False)
class Gates:
    output: Gate
    input: Gate | None
    choice: Choice
    vault: Vault | None
    request: Request
    labels: Labels = _NO_LABELS
    # The id that a prompt's record has promised, until the answer takes it:
    promised: list[str] = field(default_factory=list)
    refusal: str | None = None  # why the request would not have been sent, but for shadow mode

    @property
    def restore(self) -> Vault | None:
        """The vault for the answer. Most are empty, and then nothing need look for tokens."""
        return None if self.vault is None or self.vault.is_empty else self.vault

    async def answering(
        self, prompt: bytes | None, sent: bytes | None = None, flaw: str | None = None
    ) -> Self:
        """These gates for the answer to the client's `prompt`, which went out as `sent` if edited.

        `flaw` is why a body could not be read. It may hide what `documents_from` protects, so
        such a rule raises `Withheld`, except in shadow mode.
        """
        gate = self.output
        if prompt is None and not gate._needs_request:
            return self
        try:
            if flaw and gate._needs_request:
                raise Withheld(flaw)
            output = await answering(gate, prompt or _NO_PROMPT, sent)
        except Withheld as withheld:
            if not gate.shadow:
                raise
            return replace(self, output=await answering(gate, _NO_PROMPT), refusal=withheld.reason)
        return self if output is gate else replace(self, output=output)

    def wire(self, source: Source[bytes], format: str, **details: Any) -> Attempt[bytes]:
        """The attempt for the answer. `details` are those of an `Order`."""
        who = self._identify(self.promised.pop() if self.promised else None)
        return self.output._wire(source, format, who, refusal=self.refusal, **details)

    async def check_error(self, body: bytes) -> bytes:
        return await self.output._check_body(body, "error", self._identify())

    async def check_prompt(self, body: bytes, *, has_answer: bool) -> bytes:
        """With `has_answer`, its audit record names the attempt that `wire` will make."""
        if self.input is None:
            return body
        own_id, scope, labels = self._identify()
        if has_answer:
            self.promised[:] = self.promised or [new_id()]
            labels = labels._replace(answer_attempt_id=self.promised[0])
        return await self.input._check_body(body, "prompt", (own_id, scope, labels), self.vault)

    async def labelled(self, model: str | None) -> Self:
        """These gates, with what their records say of the request. `model` is the body's."""
        gates = [gate for gate in (self.input, self.output) if gate is not None]
        labels = await labels_of(self.request, model, gates)
        chosen_id = self.choice.request_id
        return replace(self, labels=labels._replace(request_id=chosen_id or labels.request_id))

    def _identify(self, attempt_id: str | None = None) -> Identity:
        choice = self.choice
        own_id, scope, _ = identify(
            choice.recipient, choice.destination, choice.context, attempt_id=attempt_id
        )
        return own_id, scope, self.labels

    async def refuse_route(self) -> Withheld:
        """Logs, counts and records the refusal, which in shadow mode is all that happens."""
        gates = self if self.labels.route else await self.labelled(None)
        own_id, _, labels = who = gates._identify()
        verb = "would have refused" if self.output.shadow else "refused"
        log.warning("%s the route %r in attempt %s", verb, labels.route, own_id)
        await self.output._report_route(who)
        return Withheld("unauthorized", attempt_id=own_id)


class HttpSettings:
    def __init__(
        self,
        gate: Gate,
        routes: Mapping[str, str] | None = None,
        *,
        choose: Chooser | None = None,
        input_gate: Gate | None = None,
        keep_alive: float | None = 10,
        max_request_bytes: int = 64 * 2**20,
        pseudonym_key: str | bytes | None = None,
    ) -> None:
        if not isinstance(gate, Gate) or not isinstance(input_gate, Gate | None):
            raise TypeError("gate and input_gate take a Gate, such as Gate(Policy.default())")
        if choose is not None and not callable(choose):
            raise TypeError("choose must be callable")
        if type(max_request_bytes) is not int or max_request_bytes < 1:
            raise ValueError("max_request_bytes must be a whole number above 0")
        check_keep_alive(keep_alive)
        self._key = None if pseudonym_key is None else checked_key(pseudonym_key)
        if choose is None:
            check_key_suits(self._key, input_gate)
        self.gate = gate
        self.routes = Routes(routes or {})
        self.choose = choose
        self.input_gate = input_gate
        self.keep_alive = keep_alive
        self.max_request_bytes = max_request_bytes

    async def gates_for(
        self, request: Request, model: str | None, strand: Strand | None = None
    ) -> Gates:
        choice = self.choose(request) if self.choose else None
        if inspect.isawaitable(choice):
            choice = await (strand.in_background(choice) if strand else choice)
        if choice is None:
            choice = Choice()
        if not isinstance(choice, Choice):
            raise TypeError("choose must return a holdback.routing.Choice, or None")
        output, prompts = choice.gate or self.gate, choice.input_gate or self.input_gate
        vault = choice.vault
        if vault is None and self._key and prompts and prompts._makes_tokens:
            vault = Vault(self._key, scope=choice.recipient or "")
        if strand is not None:
            output, prompts = output._on(strand), prompts and prompts._on(strand)
        gates = Gates(output, prompts, choice, vault, request)
        is_audited = output._is_audited or (prompts is not None and prompts._is_audited)
        return await gates.labelled(model) if is_audited else gates
