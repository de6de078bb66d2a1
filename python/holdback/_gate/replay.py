"""Replay: a stored result, through the gate's checks again."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._core import Account
from .._errors import Withheld
from .launch import pass_whole
from .report import results
from .settings import Settings
from .values import Order


async def replay(settings: Settings, order: Order) -> Any:
    settings.policy._compiled.require_request()  # before the store is asked
    scope = order.scope  # its id is that of the stored attempt
    if settings.shadow:
        settings = replace(settings, shadow=False)  # a result is never shown to a stranger
    # A read takes a stream's slot, so that replays cannot queue behind a slow store.
    account, seconds = Account(settings.budget, settings.limits), settings.limits.scanner_timeout
    try:
        found = account.admit() or await results.load(settings.result_store, scope, seconds)
    except asyncio.CancelledError:
        with suppress(Withheld):  # for the audit record
            await pass_whole(settings, replace(order, refusal="cancelled"), "")
        raise
    finally:
        account.clear()
    if isinstance(found, str):
        return await pass_whole(settings, replace(order, refusal=found), "")
    header, content = found
    if header.unit == "record":  # its values must be decoded again to be checked
        try:
            settings = replace(settings, unit="record")
        except ValueError:  # this policy has a rule that cannot check records
            order = replace(order, refusal="blocked")
    is_wire = header.format is not None
    order = replace(order, format=header.format, wire=is_wire, body=header.body)
    return await pass_whole(settings, order, content)
