"""Makes each upstream's gates of its settings."""

from typing import Any, NamedTuple

from .._disclosure import unaccepted_risk
from .._gate import Gate
from .._http.pseudonyms import HOW_TO_MAKE_A_KEY
from .._limits import Limits
from .._policy import Policy
from .._vault import checked_key
from ..audit import JSONLinesSink
from ..routing import Choice, Request
from ..stores import Store
from .keys import key_of, variable_of
from .scanners import Scanners
from .schema import GATE_OPTIONS
from .settings import Settings, blaming


class Gating(NamedTuple):
    """How one upstream's requests are gated."""

    output: Gate
    input: Gate | None
    recipient_header: str | None
    destination: str | None
    pseudonym_key: bytes | None

    def choose(self, request: Request) -> Choice:
        header = self.recipient_header
        return Choice(
            input_gate=self.input,
            recipient=request.headers.get(header) if header else None,
            destination=self.destination,
        )


class GateMaker:
    """All its gates share the budget of `root`, and a policy that several name is loaded once."""

    def __init__(self, root: Gate, scanners: Scanners, store: Store | None, streams: int) -> None:
        self._root, self._scanners, self._store, self._streams = root, scanners, store, streams
        self.policies: dict[str, Policy] = {}

    def for_upstream(self, own: Settings) -> Gating:
        _check_disclosure(own)
        options = own.some(*GATE_OPTIONS) | _evidence(own)
        options |= {"limits": self._limits(own), "audit": _sink(own, "audit")}
        options |= {"store": self._store or False, "digest_key": _key(own, "digest_key")}
        policy = Policy.default() if own["policy"] is None else self._policy(own, "policy")
        scanners = self._scanners.listed(own, "scanners")
        with blaming(own.place):
            output = self._root.derive(policy=policy, scanners=scanners, **options)
        prompts = None
        if (scanners := self._scanners.listed(own, "input_scanners")) or own["input_policy"]:
            policy = self._policy(own, "input_policy") if own["input_policy"] else Policy()
            with blaming(own.source("input_policy")):
                prompts = output.derive(policy=policy, scanners=scanners, unit="answer")
        gating = Gating(output, prompts, *_parties(own), _key(own, "pseudonym_key"))
        _check_pseudonyms(own, gating)
        return gating

    def check_defaults(self, process: Settings) -> None:
        """Also those that every upstream overrides, since the next to be added will get them."""
        for key in ("policy", "input_policy"):
            if process[key]:
                self._policy(process, key)
        for key in ("scanners", "input_scanners"):
            self._scanners.names(process, key)

    def for_unrouted(self, process: Settings, first: Gating) -> Gating:
        """To record the refusal of a request that no upstream takes, in shadow mode too."""
        gate = first.output.derive(shadow=False, audit=_sink(process, "audit"))
        return Gating(gate, None, *_parties(process), None)

    def _limits(self, own: Settings) -> Limits:
        limits = own.table("limits") | {"max_streams": self._streams}
        limits.pop("max_request_bytes", None)
        return Limits(**limits)

    def _policy(self, own: Settings, key: str) -> Policy:
        if (path := own[key]) not in self.policies:
            with blaming(own.source(key)):
                self.policies[path] = Policy.load(path)
        return self.policies[path]


def _parties(own: Settings) -> tuple[str | None, str | None]:
    header, destination = own["recipient_header"], own["destination"]
    if destination is None and own["prefix"] != "/":  # so that records tell upstreams apart
        destination = own["prefix"]
    return header.strip().lower() if header else None, None if destination is False else destination


def _sink(own: Settings, key: str) -> JSONLinesSink | None:
    with blaming(own.source(key)):
        return JSONLinesSink(own[key]) if own[key] else None


def _evidence(own: Settings) -> dict[str, Any]:
    if own["evidence_redactions"] and own["evidence"] is None:
        raise own.mistake(f"it needs a file; add {own.name('evidence')}", "evidence_redactions")
    if (sink := _sink(own, "evidence")) is None:
        return {}
    return {"evidence": sink} | own.some("evidence_redactions")


def _key(own: Settings, key: str) -> bytes | None:
    if (value := key_of(own, key)) is None:
        return None
    try:
        return checked_key(value)
    except ValueError:
        message = f"{variable_of(own, key)} is too short; set it to {HOW_TO_MAKE_A_KEY}"
        raise own.mistake(message, f"{key}_env") from None


def _check_disclosure(own: Settings) -> None:
    if found := unaccepted_risk(own.some(*GATE_OPTIONS)):
        key, value, risk = found
        confirm = "accept_disclosure = true" if own.place else "--accept-disclosure"
        raise own.mistake(f"{value!r} {risk}; add {confirm} to confirm", key)


def _check_pseudonyms(own: Settings, gating: Gating) -> None:
    if gating.input is None and gating.output._makes_tokens:
        key = "policy" if gating.output.policy._makes_tokens else "scanners"
        raise own.mistake(f"{own.name(key)} has pseudonyms, {_unchecked(own)}")
    if gating.input and gating.input._makes_tokens and not gating.pseudonym_key:
        key = "input_policy" if gating.input.policy._makes_tokens else "input_scanners"
        variable = variable_of(own, "pseudonym_key")
        raise own.mistake(
            f"{own.name(key)} has pseudonyms, so set {variable} to {HOW_TO_MAKE_A_KEY}"
        )


def check_key_is_used(process: Settings, gatings: list[Gating]) -> None:
    if any(it.pseudonym_key for it in gatings) and not any(it.input for it in gatings):
        variable = variable_of(process, "pseudonym_key")
        raise process.mistake(f"{variable} is set, {_unchecked(process)}")


def _unchecked(own: Settings) -> str:
    return (
        "but prompts would go upstream as they are; "
        f"name a policy with pseudonyms as {own.name('input_policy')}"
    )
