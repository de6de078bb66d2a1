// The client of holdback.browser. An ES module with no dependencies.

const RETRY_MILLISECONDS = [250, 1000, 3000];

/**
 * Fetches `url` and writes the approved answer into `element`, as text and never as markup.
 *
 * Options, besides those of `fetch`:
 *   replayUrl(attemptId)  where to ask for the answer if the connection breaks
 *   onAttempt(attemptId)  called once the id is known
 *   onEvent(kind, data)   called after each event has been applied
 *
 * Resolves to {reason, retract, attemptId}. Any reason but "released" is a failure.
 */
export async function stream(url, element, options = {}) {
  const { replayUrl, onAttempt, onEvent, ...request } = options;
  element.replaceChildren();
  let attemptId = null;
  let end = null;
  const response = await connect(url, request);
  if (response?.ok) {
    attemptId = response.headers.get("holdback-attempt-id");
    onAttempt?.(attemptId);
    end = await render(response, element, onEvent);
  } else if (response) {
    end = await refusal(response, onEvent);
  }
  if (!end && attemptId && replayUrl) {
    const { headers, credentials, signal } = request;
    for (const delay of RETRY_MILLISECONDS) {
      if (end || signal?.aborted) break;
      onEvent?.("status", { status: "reconnecting" });
      await new Promise((resolve) => setTimeout(resolve, delay));
      const again = await connect(replayUrl(attemptId), { headers, credentials, signal });
      if (again?.ok) end = await render(again, element, onEvent);
    }
  }
  if (!end) {
    // A retraction may have been lost with the connection, so the text cannot stay.
    end = { reason: request.signal?.aborted ? "cancelled" : "incomplete", retract: true };
    element.replaceChildren();
    onEvent?.("end", end);
  }
  return { ...end, attemptId };
}

async function connect(url, request) {
  try {
    return await fetch(url, { cache: "no-store", ...request });
  } catch {
    return null;
  }
}

async function refusal(response, onEvent) {
  const body = await response.json().catch(() => null);
  const end = { reason: body?.error?.reason ?? "upstream_error", retract: false };
  onEvent?.("end", end);
  return end;
}

// Returns the data of the `end` event, or null if the connection broke before it.
async function render(response, element, onEvent) {
  element.replaceChildren();
  for await (const [kind, data] of events(response)) {
    if (kind === "text") element.append(data.text);
    if (kind === "record") element.append(`${data.text.trimEnd()}\n`);
    if (kind === "retract" || data.retract) element.replaceChildren();
    onEvent?.(kind, data);
    if (kind === "end") return data;
  }
  return null;
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  let kind = "";
  try {
    for (;;) {
      const { done, value } = await reader.read().catch(() => ({ done: true }));
      if (done) return;
      const lines = value.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop();
      for (const line of lines) {
        if (line.startsWith("event: ")) kind = line.slice("event: ".length);
        if (line.startsWith("data: ")) yield [kind, JSON.parse(line.slice("data: ".length))];
      }
    }
  } finally {
    if (kind !== "end") reader.cancel().catch(() => {});
  }
}
