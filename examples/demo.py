"""Replays an OpenAI stream at reading speed: what arrived, what is held and what was released.

python examples/demo.py [--delay SECONDS]
"""

import json
import re
import time

import click
from holdback import Policy, Rule, SSEDecoder, WireGuard

POLICY = Policy(
    [
        Rule("case-id", pattern="CASE-[0-9]{6}", action="redact"),
        Rule("api-key", pattern=r"\bsk-[A-Za-z0-9]{20,}", action="redact"),
        Rule("codename", terms=["Project Nightjar"], action="redact", replacement="[internal]"),
        Rule("private-key", pattern="-----BEGIN [A-Z ]*PRIVATE KEY-----", action="block"),
    ]
)

# Each | is a cut between two events.
KEY = "sk|-" + "|".join(["de", "mo4", "Xq7", "Lw", "92Tz", "Rb5", "Hn8c"])
ANSWERS = {
    "Values cut across events are redacted. A false start waits only until it is ruled out.": (
        "I| found| ticket| CA|SE|-12|34|56|.| It| is| a| CA|SE|-by|-case| review| of| Project"
        f"| Night|jar|,| which| uses| the| key| {KEY}|.| The| project| plan| is| public|."
    ),
    "A rule that blocks ends the stream in an error on which the client's SDK raises.": (
        "The| file| begins| with| ---|--BE|GIN| RSA| PRIV|ATE| KEY|-----| and| goes| on|."
    ),
}


def event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    chunk = {"id": "chatcmpl-demo", "object": "chat.completion.chunk", "choices": [choice]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


class Client:
    """Reads the guard's output as any OpenAI client would."""

    def __init__(self) -> None:
        self.decoder = SSEDecoder()
        self.text = ""
        self.events = 0
        self.error = None

    def receive(self, data: bytes) -> str:
        new_text = ""
        for message in self.decoder.push(data):
            chunk = {} if message.data == "[DONE]" else json.loads(message.data)
            self.error = chunk.get("error", self.error)
            for choice in chunk.get("choices", []):
                self.events += 1
                new_text += choice["delta"].get("content", "")
        self.text += new_text
        return new_text


def show(arrived: str, held: str, released: str) -> None:
    released = re.sub(r"\[.*?\]", lambda label: click.style(label[0], fg="red"), released)
    click.echo(f"  {arrived:<12}{click.style(f'{held:<36}', fg='yellow')}{released}")


def replay(deltas: list[str], delay: float) -> None:
    guard, client = WireGuard(POLICY, "openai-chat"), Client()
    click.secho(f"  {'arrived':<12}{'held':<36}released", bold=True)
    for count, delta in enumerate(deltas, 1):
        time.sleep(delay)
        released = client.receive(guard.push(event({"content": delta})))
        if guard.reason:
            show(delta, "(dropped)", released)
            break
        # Events leave whole and in order, so those that the client lacks are the ones held.
        show(delta, "".join(deltas[client.events : count]), released)
    else:
        ending = guard.push(event({}, "stop") + b"data: [DONE]\n\n") + guard.finish()
        show("(end)", "", client.receive(ending))
    click.echo(f"\n  The client has: {client.text}")
    if client.error:
        click.secho(f"  and the error:  {client.error['message']}", fg="red")
    click.echo(f"  Reason:         {guard.reason}\n")


@click.command()
@click.option("--delay", type=click.FloatRange(0), default=0.25, help="Seconds between events.")
def main(delay: float) -> None:
    for title, answer in ANSWERS.items():
        click.secho(f"{title}\n", bold=True)
        replay(answer.split("|"), delay)


if __name__ == "__main__":
    main()
