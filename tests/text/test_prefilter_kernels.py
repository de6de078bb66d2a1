"""The properties of long texts, with each prefilter kernel of this processor, and with none."""

import pytest
import test_text_properties as properties
from holdback import _core

CompiledPolicy = _core.CompiledPolicy


@pytest.mark.parametrize("kernel", CompiledPolicy.kernels())
@properties.every_alphabet
def test_long_texts_agree_with_the_reference(monkeypatch, kernel, alphabet):
    policies = []

    def compile_with_kernel(rules, **options):
        policies.append(CompiledPolicy(rules, kernel=kernel, **options))
        return policies[-1]

    monkeypatch.setattr(_core, "CompiledPolicy", compile_with_kernel)
    properties.test_long_texts(alphabet, 600, 40)
    properties.test_long_texts(alphabet, 5_000, 12)
    properties.test_a_cache_that_keeps_rolling_over(alphabet)

    assert policies
    assert any(policy.prefiltered_blocks() for policy in policies) == (kernel != "none")


def test_a_kernel_that_the_processor_lacks_is_refused():
    with pytest.raises(ValueError, match="no such kernel"):
        CompiledPolicy([], kernel="abacus")
