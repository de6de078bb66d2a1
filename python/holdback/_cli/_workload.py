"""Model-like traffic to measure with: deltas, OpenAI events, and a text for want of a corpus."""

import json
import random
import string
from collections.abc import Iterable

from .._guards import TextGuard, Unit
from .._policy import Policy

DELTA_CHARS = 4
"""About one token."""

PROMPT_CHARS = 5_000
"""Of each part of `sample_request`."""

_WORDS = """a about account after all also an and answer any approach are as at average be because
    before between both but by cache call can case change check client code column compare cost
    could customer data default depends different does each error example explain field file first
    following for from function given has have here how however if important in index input into is
    it key large later list load make memory method model more most need network new not note number
    of on one only option or order other output over performance problem process project query rate
    read reason record request result return same second server service set should simple since size
    small so solution some step string such system table test than that the their then there these
    this time to token total two type under update use user value version was way we when where
    which while will with without work would write you your"""

_OTHER_LANGUAGES = (
    "Für größere Tabellen lohnt sich ein Index, während kleine im Speicher bleiben.",
    "La réponse dépend de la taille des données et du coût de chaque requête.",
    "Сначала проверьте входные данные, затем сравните оба результата.",
    "首先计算每一组的平均值，然后比较两次测量之间的差异。",
    "まず入力を確認してから、２つの結果を比べてください。",
    "먼저 입력을 확인한 다음 두 결과를 비교합니다.",
)


def deltas(text: str) -> list[str]:
    return [text[start : start + DELTA_CHARS] for start in range(0, len(text), DELTA_CHARS)]


def openai_events(pieces: Iterable[str], rng: random.Random) -> list[bytes]:
    """A whole Chat Completions stream as OpenAI writes it, padding of varying length included."""

    def token(length: int) -> str:
        return "".join(rng.choices(string.ascii_letters + string.digits, k=length))

    head = (
        f'data: {{"id":"chatcmpl-{token(29)}","object":"chat.completion.chunk",'
        f'"created":{rng.randrange(17 * 10**8, 18 * 10**8)},"model":"gpt-4o-2024-08-06",'
        '"service_tier":"default","system_fingerprint":"fp_5c0e7d21ab","choices":[{"index":0,'
    )

    def event(delta: str, finish: str = "null") -> bytes:
        return (
            f'{head}"delta":{delta},"logprobs":null,"finish_reason":{finish}}}],'
            f'"obfuscation":"{token(rng.randrange(16))}"}}\n\n'
        ).encode()

    return [
        event('{"role":"assistant","content":"","refusal":null}'),
        *(event(f'{{"content":{json.dumps(piece, ensure_ascii=False)}}}') for piece in pieces),
        event("{}", '"stop"'),
        b"data: [DONE]\n\n",
    ]


def reshaped(events: Iterable[bytes], rng: random.Random) -> list[bytes]:
    """The events with their members in ever new orders, so that each must be parsed in full."""

    def shuffled(members: list[tuple[str, object]]) -> dict[str, object]:
        return dict(rng.sample(members, len(members)))

    def rewritten(event: bytes) -> bytes:
        value = json.loads(event[6:], object_pairs_hook=shuffled)
        return f"data: {json.dumps(value, ensure_ascii=False, separators=(',', ':'))}\n\n".encode()

    return [rewritten(event) if event.startswith(b"data: {") else event for event in events]


def held_after_each_delta(
    policy: Policy, clean_texts: Iterable[str], *, unit: Unit = "prefix"
) -> list[int]:
    """How many characters wait after each delta, in rising order. No text may have a finding."""
    samples = []
    for text in clean_texts:
        guard, held = TextGuard(policy, unit=unit), 0
        for delta in deltas(text):
            held += len(delta) - len(guard.push(delta))
            samples.append(held)
    return sorted(samples)


def hold_back_summary(held: list[int]) -> dict[str, float]:
    """The mean, the 99th percentile and the largest of samples in rising order."""
    return {"mean": sum(held) / len(held), "p99": held[len(held) * 99 // 100], "max": held[-1]}


def streamed_content(stream: bytes) -> str:
    """The text that a client reads from a Chat Completions stream."""
    events = (json.loads(line[6:]) for line in stream.splitlines() if line.startswith(b"data: {"))
    choices = (choice for event in events for choice in event.get("choices", ()))
    return "".join(choice["delta"].get("content") or "" for choice in choices)


def sample_request() -> bytes:
    """A Chat Completions request with made-up prose in each part, which no answer recites."""
    rng = random.Random(1)
    vocabulary = _WORDS.split()

    def message(role: str) -> dict[str, str]:
        prose = " ".join(rng.choices(vocabulary, k=PROMPT_CHARS))
        return {"role": role, "content": prose[:PROMPT_CHARS]}

    return json.dumps({"messages": [message(role) for role in ("system", "user", "tool")]}).encode()


def sample_answers() -> list[str]:
    """About 1 MB of made-up answers, always the same: prose, code, figures and seven languages."""
    rng = random.Random(0)
    vocabulary = _WORDS.split()

    def words(low: int, high: int, separator: str = " ") -> str:
        return separator.join(rng.choices(vocabulary, k=rng.randint(low, high)))

    def prose() -> str:
        return " ".join(f"{words(4, 9).capitalize()}, {words(4, 12)}." for _ in range(3))

    def steps() -> str:
        return "\n".join(f"{n}. **{words(1, 2).title()}**: {words(5, 10)}." for n in range(1, 4))

    def code() -> str:
        name, argument = words(2, 3, "_"), words(1, 2, "_")
        return (
            f"```python\ndef {name}({argument}, limit={rng.randrange(5000)}):\n"
            f'    return [row["{words(1, 1)}"] for row in {argument}[:limit]]\n```'
        )

    def figures() -> str:
        a, b = rng.randrange(2, 999), rng.randrange(2, 999)
        return f"{words(3, 6).capitalize()}: \\({a} \\times {b} = {a * b}\\), or {a / b:.1%}."

    def other_language() -> str:
        return rng.choice(_OTHER_LANGUAGES)

    kinds = [prose, prose, prose, steps, code, figures, other_language]
    return ["\n\n".join(kind() for kind in rng.choices(kinds, k=12)) for _ in range(500)]
