import pytest
from gaitjax.experiments.gpu_counts import count_for_gpu, launches, works

from gaitjax import GaitjaxError
from gaitjax.runs.config import config_names

PROGRAM = """HloModule step, entry_computation_layout={(f32[4])->f32[4]}

%inner (a: f32[4]) -> f32[4] {
  %a = f32[4]{0} parameter(0)
  ROOT %negated = f32[4]{0} negate(%a)
}

%body (p: f32[4]) -> f32[4] {
  %p = f32[4]{0} parameter(0)
  ROOT %copy.1 = f32[4]{0} copy(%p)
}

ENTRY %main (x: f32[4]) -> f32[4] {
  %x = f32[4]{0} parameter(0)
  %fused = (bf16[2,3]{1,0}, pred[5]{0}, s32[]) fusion(%x, %x), kind=kLoop, calls=%inner
  ROOT %loop = f32[4]{0} while(%x), body=%body
}
"""


def test_each_launch_counts_its_operands_and_results_and_a_loop_once():
    assert list(launches(PROGRAM)) == [12 + 5 + 4 + 2 * 16, 2 * 16]


def test_every_config_has_its_two_steps():
    assert len(works()) == 2 * len(config_names())
    assert works()["gan"] == ("slack_gan", False)
    with pytest.raises(GaitjaxError, match="Use one of h100"):
        count_for_gpu("a100")
