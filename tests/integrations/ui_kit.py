"""What a web front end posts."""

FORMATS = ("ai-sdk", "ag-ui")


def request_body(format, text="Hi"):
    message = {"id": "m", "role": "user"}
    if format == "ai-sdk":
        message["parts"] = [{"type": "text", "text": text}]
        return {"trigger": "submit-message", "id": "chat", "messages": [message]}
    empty = {"tools": [], "context": [], "state": {}, "forwardedProps": {}}
    return {"threadId": "t", "runId": "r", "messages": [message | {"content": text}], **empty}
