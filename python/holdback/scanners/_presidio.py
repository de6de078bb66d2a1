"""Presidio's analyzer, for names and other things that no pattern can describe."""

import logging
import os
import threading
from collections.abc import Collection
from importlib.metadata import version
from typing import Any, Literal

from .._gate import Candidate, Verdict

# spaCy refuses a million characters, and its memory grows with the text.
_WINDOW = 20_000
_CONTEXT = 200

_analyzing = threading.local()


def _outside_a_scan(record: logging.LogRecord) -> bool:
    """Presidio's debug log quotes the text that it analyzes."""
    return not getattr(_analyzing, "active", False)


class Presidio:
    """Redacts the `entities` that Presidio finds, or with `action="deny"` blocks on them.

    `model` is an installed spaCy model or its folder; nothing is downloaded. Pass an
    `AnalyzerEngine` as `analyzer` for recognizers of your own. Needs `holdback[presidio]`.

    In `Scanner(Presidio(), pseudonym=True)` the entity is the token's kind: `[person_…]`.
    """

    def __init__(
        self,
        *,
        entities: Collection[str] = ("PERSON",),
        action: Literal["redact", "deny"] = "redact",
        min_score: float = 0.5,
        language: str = "en",
        model: str = "en_core_web_sm",
        analyzer: Any = None,
    ) -> None:
        if action not in ("redact", "deny"):
            raise ValueError("action must be 'redact' or 'deny'")
        if not 0 <= min_score <= 1:
            raise ValueError("min_score must be from 0 to 1")
        self._analyzer = analyzer if analyzer is not None else _load_analyzer(language, model)
        known = set(self._analyzer.get_supported_entities(language))
        if not entities or not set(entities) <= known:
            raise ValueError(f"entities must be a list of some of: {', '.join(sorted(known))}")
        self._action = action
        self._min_score = min_score
        self._language = language
        self.labels = frozenset(entities)
        self.version = version("presidio-analyzer") + ("" if analyzer else f" {model}")
        for name in ("presidio-analyzer", "decision_process"):
            logging.getLogger(name).addFilter(_outside_a_scan)
        self._find("Warm up.")  # recognizers load on first use, which a deadline should not pay for

    def __call__(self, candidate: Candidate) -> Verdict:
        # What came before helps recognition, but only the unit itself can still be changed.
        text = candidate._before(_CONTEXT) + candidate.text
        lead = len(text) - len(candidate.text)
        spans = set()
        for base in range(0, max(len(text) - _CONTEXT, 1), _WINDOW - _CONTEXT):
            for found in self._find(text[base : base + _WINDOW]):
                start, end = base + found.start - lead, base + found.end - lead
                if end <= 0:
                    continue
                if self._action == "redact":
                    spans.add((max(start, 0), end, f"[REDACTED:{found.entity_type.lower()}]"))
                elif not candidate._is_in_token(max(start, 0), end):  # one may look like a name
                    return Verdict.deny(found.entity_type)
        return Verdict.redact(sorted(spans)) if spans else Verdict.allow()

    def _find(self, text: str) -> Any:
        _analyzing.active = True
        try:
            return self._analyzer.analyze(
                text, self._language, entities=list(self.labels), score_threshold=self._min_score
            )
        finally:
            _analyzing.active = False


def _load_analyzer(language: str, model: str) -> Any:
    try:
        import spacy.util
        from presidio_analyzer import AnalyzerEngine
        from presidio_analyzer.nlp_engine import SpacyNlpEngine
    except ImportError:
        raise ImportError("Presidio needs the extra holdback[presidio]") from None
    if not spacy.util.is_package(model) and not os.path.isdir(model):
        raise ValueError(f"spaCy model {model!r} is missing: python -m spacy download {model}")
    engine = SpacyNlpEngine(models=[{"lang_code": language, "model_name": model}])
    return AnalyzerEngine(nlp_engine=engine, supported_languages=[language])
