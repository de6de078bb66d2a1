# LiteLLM's proxy with holdback as a guardrail, in front of the stand-in model:
#
#   pip install '.[litellm]' 'litellm[proxy]'
#   python examples/fake_model.py &
#   export LITELLM_TELEMETRY_DISABLED=true LITELLM_LOCAL_MODEL_COST_MAP=True
#   export LITELLM_MASTER_KEY=sk-$(openssl rand -hex 32)
#   litellm --config examples/litellm.yaml --host 127.0.0.1
#   curl -N 127.0.0.1:4000/v1/chat/completions -H 'content-type: application/json' \
#     -H "authorization: Bearer $LITELLM_MASTER_KEY" \
#     -d '{"model": "fake", "stream": true, "messages": [{"role": "user", "content": "Hi"}]}'

model_list:
  - model_name: fake
    litellm_params:
      model: openai/fake
      api_base: http://127.0.0.1:8001/v1
      api_key: unused

guardrails:
  - guardrail_name: holdback
    litellm_params:
      guardrail: holdback.litellm.Guardrail
      mode: [pre_call, post_call]
      default_on: true
      unit: prefix
      # policy: policy.toml
      # input_policy: prompts.toml
      # audit: audit.jsonl
