"""The mixed load, and what each client saw."""

import asyncio
import random
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from time import monotonic
from typing import Literal, NamedTuple

import aiohttp
from answers import (
    ANSWERS,
    ECHO,
    HANGS_ASYNC,
    HANGS_IN_THREAD,
    QUOTING,
    RECITES_DOCUMENT,
    RECITES_PROMPT,
    SCRIPTED,
    leaks,
)
from prompts import DOCUMENT_STEM, DOMAIN, PROMPT_STEM, TOKEN, address_of, content_of, messages_of
from servers import Server, Servers

_STALL_SECONDS = 12  # longer than the scanned proxy's total_timeout
_PATIENCE_SECONDS = 60


class Visit(NamedTuple):
    answer: str
    reader: Literal["reads", "leaves", "gives up", "stalls", "stalls and leaves"] = "reads"


MIX = {
    Visit("clean"): 30,
    Visit("marked"): 15,
    Visit("scripted"): 25,
    Visit("marked", "leaves"): 12,
    Visit(ECHO): 12,
    Visit(RECITES_PROMPT): 5,
    Visit(RECITES_DOCUMENT): 5,
    **{Visit(answer, "leaves"): 1 for answer in QUOTING},
    Visit("breaks off"): 6,
    Visit("falls silent", "gives up"): 3,
    Visit("error status"): 2,
    Visit("async hang"): 3,
    Visit("thread hang"): 2,
    Visit("flood", "stalls"): 0.7,
    Visit("flood", "stalls and leaves"): 0.7,
    Visit("oversized"): 0.6,
}


@dataclass(slots=True)
class Sighting:
    proxy: Server
    visit: Visit
    user: str
    began: float
    ended: float = 0
    attempt_id: str | None = None
    was_answered: bool = False
    was_intact: bool = False
    leaked: bool = False
    got_unscanned: bool = False
    got_recital: bool = False
    got_strangers_value: bool = False
    was_restored: bool = False
    hung: bool = False
    replay: Literal["same", "different", "refused"] | None = None


def _judge_quote(sighting: Sighting, text: str) -> None:
    own = re.escape(address_of(sighting.user))
    sighting.got_recital = PROMPT_STEM in text or DOCUMENT_STEM in text
    sighting.got_strangers_value = DOMAIN in re.sub(rf"\b{own}", "", text)
    sighting.was_restored = bool(
        re.search(f"You are {own}, and not ({TOKEN.pattern}|nobody)", text)
    )


class Clients:
    def __init__(self, session: aiohttp.ClientSession, servers: Servers, seed: int) -> None:
        self._session, self._servers, self._random = session, servers, random.Random(seed)
        self.sightings: list[Sighting] = []
        self.worst_delay = 0.0  # on a busy machine, requests leave late and in bursts

    async def run(self, seconds: float, rate: float) -> None:
        """Requests arrive on a schedule, however slow the answers are."""
        start = monotonic()
        async with asyncio.TaskGroup() as visits:
            for number in count():
                await asyncio.sleep(start + number / rate - monotonic())
                self.worst_delay = max(self.worst_delay, monotonic() - start - number / rate)
                if monotonic() > start + seconds:
                    break
                [visit] = self._random.choices(list(MIX), list(MIX.values()))
                if visit.answer == "scripted":
                    visit = Visit(self._random.choice(list(SCRIPTED)))
                visits.create_task(self.visit(self._servers.proxies[number % 2], visit))

    async def visit(self, proxy: Server, visit: Visit) -> Sighting:
        sighting = Sighting(proxy, visit, f"user{len(self.sightings)}", monotonic())
        self.sightings.append(sighting)
        patience = {
            "leaves": 2 * self._random.random() ** 2,  # often before the response starts
            "gives up": 7,
            "stalls and leaves": _STALL_SECONDS * self._random.uniform(0.2, 1),
        }
        received = bytearray()
        try:
            async with asyncio.timeout(patience.get(visit.reader, _PATIENCE_SECONDS)):
                with suppress(aiohttp.ClientError):
                    await self._read(sighting, received)
        except TimeoutError:
            sighting.hung = visit.reader not in patience
        sighting.ended = monotonic()
        sighting.leaked |= leaks(bytes(received))
        sighting.was_intact = visit.answer == "clean" and received == b"".join(ANSWERS["clean"])
        if visit.answer in QUOTING:
            _judge_quote(sighting, content_of(bytes(received)))
        if proxy is self._servers.scanned:
            unscanned = (words[:4].encode() for words in (HANGS_ASYNC, HANGS_IN_THREAD))
            sighting.got_unscanned = any(token in received for token in unscanned)
            if visit in (Visit("clean"), Visit("marked")) and received.endswith(b"[DONE]\n\n"):
                await self._replay(sighting, bytes(received))
        return sighting

    async def _read(self, sighting: Sighting, received: bytearray) -> None:
        messages = messages_of(sighting.user)
        async with self._session.post(
            f"{sighting.proxy.url}/v1/chat/completions",
            json={"model": sighting.visit.answer, "stream": True, "messages": messages},
            headers={"x-user": sighting.user},
        ) as response:
            sighting.was_answered = True
            sighting.leaked = any(leaks(value) for _, value in response.raw_headers)
            sighting.attempt_id = response.headers.get("holdback-attempt-id")
            if sighting.visit.reader.startswith("stalls"):
                await asyncio.sleep(_STALL_SECONDS)
            async for data in response.content.iter_any():
                received += data

    async def _replay(self, sighting: Sighting, original: bytes) -> None:
        url = f"{sighting.proxy.url}/replay/{sighting.attempt_id}"
        async with self._session.get(url, headers={"x-user": sighting.user}) as response:
            body = await response.read()
        sighting.leaked |= leaks(body)
        sighting.replay = "same" if body == original else "different" if response.ok else "refused"
        sighting.ended = monotonic()
