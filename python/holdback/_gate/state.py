"""An attempt's states, and every way from one to another. `docs/architecture.md` explains them."""

from enum import IntEnum, auto


class State(IntEnum):
    """What the attempt waits for."""

    NEW = auto()  # to be entered
    ADMITTING = auto()  # the authorizer, then the source's opening
    READING = auto()  # a chunk
    CONFIRMING = auto()  # the source's end after `Done`, since a late error or late text wins
    INSPECTING = auto()  # a thread, which has the session
    STOPPING = auto()  # that thread, in order to stop
    REVIEWING = auto()  # scanners or the authorizer, for one unit
    TAIL = auto()  # harmless events after the provider's ending
    FINISHED = auto()  # the reader, to take the last output
    SETTLED = auto()  # nothing: the outcome is fixed


class Trigger(IntEnum):
    ENTER = auto()
    READ = auto()  # nothing stands in the way of the next chunk
    DONE = auto()  # a source of text gave its completion signal
    OFFLOAD = auto()  # the work is too much for the event loop
    STOP = auto()  # a stop that cannot take effect yet
    RETURN = auto()  # the thread is done
    UNIT = auto()  # a unit needs a verdict
    ENDING = auto()  # the provider's ending is approved, and the input is still open
    LAST = auto()  # the same, and the input is over
    SETTLE = auto()  # any outcome, good or bad


_SETTLE = {Trigger.SETTLE: State.SETTLED}
_OFFLOAD = {Trigger.OFFLOAD: State.INSPECTING}
_INPUT_OVER = {Trigger.UNIT: State.REVIEWING, Trigger.LAST: State.FINISHED, **_SETTLE}
_STEP = {Trigger.READ: State.READING, Trigger.ENDING: State.TAIL, **_INPUT_OVER}
_THREAD = {Trigger.STOP: State.STOPPING, Trigger.RETURN: State.READING}

TRANSITIONS: dict[State, dict[Trigger, State]] = {
    State.NEW: {Trigger.ENTER: State.ADMITTING, Trigger.STOP: State.NEW},
    State.ADMITTING: {Trigger.READ: State.READING, **_SETTLE},
    State.READING: {Trigger.DONE: State.CONFIRMING, **_OFFLOAD, **_STEP},
    State.CONFIRMING: _OFFLOAD | _INPUT_OVER,
    State.INSPECTING: _THREAD,
    State.STOPPING: _THREAD,
    State.REVIEWING: _STEP,
    State.TAIL: {Trigger.ENDING: State.TAIL, Trigger.LAST: State.FINISHED, **_OFFLOAD, **_SETTLE},
    State.FINISHED: _SETTLE,
    State.SETTLED: {},
}


def after(state: State, trigger: Trigger) -> State:
    """Raises for a move that is not in the table, which ends the attempt with nothing released."""
    if trigger not in TRANSITIONS[state]:
        raise RuntimeError(f"an attempt in state {state.name} cannot take {trigger.name}")
    return TRANSITIONS[state][trigger]
