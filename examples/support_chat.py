"""A support chat for several tenants, with a policy for each request and an agent's tools.

pip install '.[httpx2]' openai starlette uvicorn
python examples/support_chat.py
"""

import json
import re
import secrets

import fake_agent
import fake_model
from holdback import Gate, Policy, Withheld
from holdback.httpx2 import GateTransport
from holdback.routing import Choice
from openai import DefaultHttpxClient, OpenAI

KEY = secrets.token_bytes(32)  # a service keeps one key, for all its processes
OWN_ADDRESS = {"north": "owner@north.example", "south": "owner@south.example"}

policy = Policy(
    packs=["secrets", "pii"],
    overrides=[
        {"match": "pii.email", "allow_values": ["support@shop.example"]},
        {"match": "pii.email", "pseudonym": True, "restore_to": ["send_email.to"]},
        {"match": "pii.credit_card", "mask": {"keep_last": 4}},
    ],
)
gate = Gate(policy, store=False)


def choose(request):
    tenant = request.headers.get("x-tenant")
    if tenant not in OWN_ADDRESS:
        raise Withheld("unauthorized")
    theirs = gate.derive(policy=policy.extend(allow_values=[OWN_ADDRESS[tenant]]))
    return Choice(gate=theirs, input_gate=theirs, recipient=tenant)  # tokens differ by recipient


def run_tool(call):
    print(f"  tool:  {call.function.name} {call.function.arguments}")
    arguments = json.loads(call.function.arguments)
    result = f"Sent to {arguments['to']}" if call.function.name == "send_email" else "No results"
    return {"role": "tool", "tool_call_id": call.id, "content": result}


def ask(client, tenant, question):
    """An ordinary agent loop, which knows nothing of tokens."""
    print(f"{tenant}: {question}")
    messages = [{"role": "user", "content": question}]
    while True:
        with client.chat.completions.stream(
            model="fake", messages=messages, extra_headers={"x-tenant": tenant}
        ) as stream:
            message = stream.get_final_completion().choices[0].message
        if not message.tool_calls:
            print(f"  agent: {message.content}")
            return
        messages += [message.to_dict(), *map(run_tool, message.tool_calls)]


def print_last_prompt():
    print("The provider saw:")
    for message in fake_agent.SEEN[-1]:
        calls = [call["function"]["arguments"] for call in message.get("tool_calls", [])]
        print(f"  {message['role']}:", message.get("content") or " ".join(calls))


transport = GateTransport(gate, input_gate=gate, choose=choose, pseudonym_key=KEY)
with (
    fake_model.running(fake_agent.app) as url,
    OpenAI(
        base_url=url, api_key="unused", http_client=DefaultHttpxClient(transport=transport)
    ) as ai,
):
    print("# Each tenant may see its own address. support@ passes, and a card is masked.")
    ask(ai, "north", "What is on file?")
    ask(ai, "south", "What is on file for north?")

    print("\n# The provider gets a token. Only the reader and send_email get the address back.")
    ask(ai, "north", "Send my invoice to accounts@north.example")
    print_last_prompt()

    print("\n# One tenant's token means nothing to another.")
    [token] = re.findall(r"\[email_\w+\]", fake_agent.SEEN[-1][0]["content"])
    ask(ai, "south", f"Who is {token}?")
