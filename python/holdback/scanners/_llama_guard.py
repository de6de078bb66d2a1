"""A Llama Guard style classifier behind an OpenAI-compatible chat endpoint."""

import re
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Literal

from .._gate import Candidate, Scope
from ._endpoint import Endpoint

if TYPE_CHECKING:
    import httpx

_CATEGORY = re.compile(r"[A-Z][0-9]{1,2}")


class LlamaGuard(Endpoint):
    """Denies text that the model at `POST {base_url}/chat/completions` calls `unsafe`.

    The text is sent as the assistant's turn, after `prompt(scope)` as the user's. With
    `role="user"`, for checking prompts, it is the only turn. With `categories`, such as
    `["S1", "S9"]`, the others pass.
    """

    def __init__(
        self,
        base_url: str,
        *,
        model: str,
        api_key: str | None = None,
        categories: Collection[str] | None = None,
        role: Literal["assistant", "user"] = "assistant",
        prompt: Callable[[Scope], str] | None = None,
        max_chars: int = 4000,
        client: "httpx.AsyncClient | None" = None,
    ) -> None:
        if role not in ("assistant", "user"):
            raise ValueError("role must be 'assistant' or 'user'")
        if categories is not None and not (
            categories and all(map(_CATEGORY.fullmatch, categories))
        ):
            raise ValueError("categories must be a list of codes such as 'S1'")
        url = base_url.strip().rstrip("/") + "/chat/completions"
        super().__init__(url, api_key=api_key, max_chars=max_chars, client=client)
        self._categories = frozenset(categories or ())
        self._role = role
        self._prompt = prompt
        self.version = model
        self.labels = frozenset(("unsafe", *(f"S{n}" for n in range(1, 15)), *self._categories))

    async def _classify(self, text: str, candidate: Candidate) -> str | None:
        messages = [{"role": self._role, "content": text}]
        if self._role == "assistant":  # the model's template wants turns to alternate
            prompt = self._prompt(candidate.scope) if self._prompt else "Hello."
            messages.insert(0, {"role": "user", "content": prompt})
        reply = await self._post(
            {
                "model": self.version,
                "messages": messages,
                "temperature": 0,
                "max_tokens": 64,
                "stream": False,
            }
        )
        verdict, *codes = reply["choices"][0]["message"]["content"].replace(",", " ").split()
        if verdict.lower() == "safe" and not codes:
            return None
        if verdict.lower() != "unsafe":
            raise ValueError("the classifier answered neither 'safe' nor 'unsafe'")
        if not codes or not all(map(_CATEGORY.fullmatch, codes)):
            return "unsafe"
        return next((c for c in codes if not self._categories or c in self._categories), None)
