import jax
import numpy as np
import pytest

import gaitjax
from gaitjax.data import synthetic
from gaitjax.data.walk import GeiWalk
from gaitjax.kernels import device

GEI = synthetic.gei_walk(1, "nm", 1, 90).gei


def test_geis_from_0_to_1_and_grey_levels_give_the_same_embedding():
    model = gaitjax.load_model("gei_best", overrides={"test.mirror": False})
    wanted = model.apply(GEI[None])
    for geis in (GEI[None] / 255, GEI[None].astype(int)):
        np.testing.assert_allclose(model.apply(geis), wanted, atol=1e-5)
    mixed = model.embed([GeiWalk("a", GEI), GeiWalk("b", GEI / 255)])
    np.testing.assert_allclose(mixed, wanted.repeat(2, 0), atol=1e-5)
    plain = model.network.apply(model.variables, GEI[None] / np.float32(255))
    np.testing.assert_allclose(plain.reshape(1, -1), wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (GEI[None] * 1.0, "floats from 0 to 1"),
        (GEI[None] / 128 - 1, "floats from 0 to 1"),
        (GEI, r"takes \(walks, 64, 64\)"),
        (GEI[None, :, 10:54], r"takes \(walks, 64, 64\)"),
        (GEI[None] * np.nan, "finite"),
    ],
)
def test_other_inputs_are_refused(inputs, message):
    with pytest.raises(gaitjax.GaitjaxError, match=message):
        gaitjax.load_model("gei_best").apply(inputs)


@pytest.mark.parametrize("name", ["gei_best", "skeleton_best"])
def test_an_accelerator_embeds_in_true_float32_unless_speed_is_asked_for(
    name, trained, monkeypatch
):
    def program(**overrides):
        model = gaitjax.load_model(run, overrides=overrides)
        inputs = model.modality.example({"frames": 6})
        return model._programs.batch.lower(model.variables, inputs).as_text()

    run = trained(name)
    monkeypatch.setattr(device, "on_cpu", lambda: False)
    products = [
        line for line in program().splitlines() if "dot_general" in line or "convolution(" in line
    ]
    assert products and all("HIGHEST" in line for line in products) and "bf16" not in program()
    assert "bf16" in program(precision="auto")
    assert jax.config.jax_default_matmul_precision is None
