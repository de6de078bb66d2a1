"""The proxy as an ASGI app, with a gate for each team, and a client of it.

    pip install '.[serve]' openai starlette
    python examples/proxy.py

Without a callback, `holdback serve --upstream URL` does the same.
"""

import fake_model
from holdback import Gate, Policy
from holdback.proxy import Proxy
from holdback.routing import Choice

gate = Gate(Policy.default())
whole_answers = gate.derive(unit="answer")


def choose(request):
    team = request.headers.get("x-team")  # trust it only if your own gateway sets it
    return Choice(gate=whole_answers if team == "legal" else gate, destination=team)


with (
    fake_model.running() as upstream,
    fake_model.running(Proxy(gate, upstream=upstream, choose=choose)) as url,
):
    fake_model.print_answer(url, default_headers={"x-team": "support"})
