"""`documents_from` in the guardrail's hooks, in LiteLLM's own environment."""

import json
import os
import subprocess
from pathlib import Path

from document_kit import CLEAN, POLICY_FILE, SYSTEM, messages
from test_litellm_proxy import COMMAND, ENVIRONMENT

HOOKS = """
import asyncio, json, sys
from types import SimpleNamespace
from fastapi import HTTPException
from holdback.litellm import Guardrail
from litellm import BadRequestError, ModelResponse

guardrail = Guardrail(guardrail_name="h", default_on=True, policy="policy.toml")
key = SimpleNamespace(request_route="/v1/chat/completions")

async def main(messages, clean, recital):
    async def answer(text, data):
        response = ModelResponse(choices=[{"message": {"content": text}, "finish_reason": "stop"}])
        try:
            await guardrail.async_pre_call_hook(key, None, data, "completion")
            response = await guardrail.async_post_call_success_hook(data, key, response)
        except HTTPException as error:
            return error.status_code
        return response.choices[0].message.content

    def request(**more):
        return {"messages": messages, "litellm_logging_obj": SimpleNamespace(), **more}

    error = BadRequestError(recital, "m", "openai")
    return {
        "clean": await answer(clean, request()),
        "recital": await answer(recital, request()),
        "another request": await answer(recital, request(messages=[])),
        "nothing carried": await answer(recital, request(litellm_logging_obj=None)),
        "not JSON": await answer(clean, request(system=object())),
        "error": (await guardrail.async_post_call_failure_hook(request(), error, key)).detail,
    }

print(json.dumps(asyncio.run(main(*json.loads(sys.argv[1])))))
"""


def test_each_answer_is_judged_by_its_request(tmp_path):
    (tmp_path / "policy.toml").write_text(POLICY_FILE)
    arguments = json.dumps([messages(), CLEAN, SYSTEM])
    command = [Path(COMMAND).with_name("python"), "-c", HOOKS, arguments]
    printed = subprocess.check_output(command, env=os.environ | ENVIRONMENT, cwd=tmp_path)
    assert json.loads(printed) == {
        "clean": CLEAN,
        "recital": 403,
        "another request": SYSTEM,
        "nothing carried": 403,
        "not JSON": 400,
        "error": "The response could not be released.",
    }
