"""An OpenAI-compatible moderation endpoint."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from .._gate import Candidate
from .._gate.calls import log
from ._endpoint import Endpoint

if TYPE_CHECKING:
    import httpx

_CATEGORIES = (
    "harassment",
    "harassment/threatening",
    "hate",
    "hate/threatening",
    "illicit",
    "illicit/violent",
    "self-harm",
    "self-harm/instructions",
    "self-harm/intent",
    "sexual",
    "sexual/minors",
    "violence",
    "violence/graphic",
)


class Moderation(Endpoint):
    """Denies text that `POST {base_url}/moderations` flags.

    With `thresholds`, only the categories listed there count, each from its score upwards.
    """

    def __init__(
        self,
        base_url: str,
        *,
        api_key: str | None = None,
        model: str = "omni-moderation-latest",
        thresholds: Mapping[str, float] | None = None,
        max_chars: int = 8000,
        client: "httpx.AsyncClient | None" = None,
    ) -> None:
        if thresholds is not None and not (
            thresholds and all(0 <= score <= 1 for score in thresholds.values())
        ):
            raise ValueError("thresholds must map at least one category to a score from 0 to 1")
        url = base_url.strip().rstrip("/") + "/moderations"
        super().__init__(url, api_key=api_key, max_chars=max_chars, client=client)
        self._thresholds = dict(thresholds or {})
        self.version = model
        self.labels = frozenset((*_CATEGORIES, *self._thresholds, "flagged"))

    async def _classify(self, text: str, candidate: Candidate) -> str | None:
        reply = await self._post({"model": self.version, "input": text})
        (result,) = reply["results"]
        if self._thresholds:
            scores = result["category_scores"]
            if missing := [category for category in self._thresholds if category not in scores]:
                log.warning("Moderation got no score for %s; check its thresholds", missing)
            # Written so that a score of NaN denies.
            return next((c for c, limit in self._thresholds.items() if not scores[c] < limit), None)
        categories = result.get("categories") or {}
        hits = [category for category, hit in categories.items() if hit]
        # Some compatible servers report categories only.
        flagged = result.get("flagged", bool(hits) if categories else None)
        if not isinstance(flagged, bool):
            raise ValueError("the moderation reply holds no verdict")
        return next(iter(hits), "flagged") if flagged else None
