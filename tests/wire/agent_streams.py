"""The steps of a response as Interactions, the two UI protocols and MCP write them."""

import json

from wire_kit import DONE, sse


def interaction_event(type, **fields) -> bytes:
    return sse({**fields, "event_type": type}, type)


def _interaction_step(number, step):
    content = [{"type": "text", "text": step.whole}] if step.pieces else []
    if step.kind == "call":
        call = {"id": f"call_{number}", "name": "lookup"}
        return {"type": "function_call", **call, "arguments": json.loads(step.whole or "{}")}
    if step.kind == "thought":
        return {"type": "thought", "summary": content}
    return {"type": "model_output", "content": content}


def interaction(steps, finish):
    written = {"steps": [_interaction_step(*each) for each in enumerate(steps)]} if steps else {}
    return {"id": "v1_a", "object": "interaction", "model": "m", "status": finish, **written}


def interactions(steps, finish):
    yield interaction_event("interaction.created", interaction=interaction([], "in_progress"))
    for index, step in enumerate(steps):
        start = _interaction_step(index, step._replace(pieces=()))
        yield interaction_event("step.start", index=index, step=start)
        for piece in step.pieces:
            content = {"type": "text", "text": piece}
            delta = {
                "text": content,
                "thought": {"type": "thought_summary", "content": content},
                "call": {"type": "arguments_delta", "arguments": piece},
            }[step.kind]
            yield interaction_event("step.delta", index=index, delta=delta)
        yield interaction_event("step.stop", index=index)
    yield interaction_event("interaction.completed", interaction=interaction([], finish))
    yield b"event: done\n" + DONE


def ui_event(type, **fields) -> bytes:
    """An event of `ai-sdk` or of `ag-ui`."""
    return sse({"type": type, **fields})


def _ai_sdk_call(number, step, is_cut):
    call = {"toolCallId": f"call_{number}"}
    yield ui_event("tool-input-start", **call, toolName="lookup")
    yield from (ui_event("tool-input-delta", **call, inputTextDelta=it) for it in step.pieces)
    call["toolName"] = "lookup"
    if is_cut:
        return
    try:
        yield ui_event("tool-input-available", **call, input=json.loads(step.whole or "{}"))
    except ValueError:
        yield ui_event("tool-input-error", **call, input=step.whole, errorText="Invalid input")


def ai_sdk(steps, finish):
    yield ui_event("start", messageId="msg_1")
    yield ui_event("start-step")
    for number, step in enumerate(steps):
        if step.kind == "call":
            yield from _ai_sdk_call(number, step, finish == "length" and step is steps[-1])
            continue
        stem, part = "text" if step.kind == "text" else "reasoning", {"id": f"part_{number}"}
        yield ui_event(f"{stem}-start", **part)
        yield from (ui_event(f"{stem}-delta", **part, delta=piece) for piece in step.pieces)
        yield ui_event(f"{stem}-end", **part)
    yield ui_event("finish-step")
    yield ui_event("finish", finishReason=finish)
    yield DONE


def ag_ui(steps, finish):
    run = {"threadId": "thread_1", "runId": "run_1"}
    yield ui_event("RUN_STARTED", **run)
    for number, (kind, pieces) in enumerate(steps):
        message, call = {"messageId": f"msg_{number}"}, {"toolCallId": f"call_{number}"}
        stem, middle, at, opening = {
            "text": ("TEXT_MESSAGE", "CONTENT", message, {"role": "assistant"}),
            "thought": ("REASONING_MESSAGE", "CONTENT", message, {"role": "reasoning"}),
            "call": ("TOOL_CALL", "ARGS", call, {"toolCallName": "lookup"}),
        }[kind]
        yield ui_event(f"{stem}_START", **at, **opening)
        yield from (ui_event(f"{stem}_{middle}", **at, delta=piece) for piece in pieces)
        yield ui_event(f"{stem}_END", **at)
    yield ui_event("RUN_FINISHED", **run, outcome={"type": finish})


def rpc(**members) -> dict:
    return {"jsonrpc": "2.0", **members}


def mcp_result(steps, finish):
    """Each text is a block, and a call's arguments are the structured content."""
    result = {"content": [{"type": "text", "text": s.whole} for s in steps if s.kind == "text"]}
    for step in steps:
        if step.kind == "call":
            result["structuredContent"] = json.loads(step.whole or "{}")
    return rpc(id=1, result=result | {"isError": finish == "isError"})


def mcp(steps, finish):
    """Each thought is a line of the server's log."""
    for step in steps:
        if step.kind == "thought":
            log = {"level": "info", "data": step.whole}
            yield sse(rpc(method="notifications/message", params=log), "message")
    yield sse(mcp_result(steps, finish), "message")
