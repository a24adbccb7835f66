"""A kept trace is used again only for the same program."""

import chex
import jax
import numpy as np
import pytest

import gaitjax
from gaitjax.kernels import traces
from gaitjax.training.objectives import make_task
from gaitjax.training.steps import Stepper, initial_state
from gaitjax.workflows.planning import Planner


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    traces.start()
    yield tmp_path / "gaitjax/traces"
    traces.stop()


def times(factor, about="product", size=2):
    """The factor that comes out, which is an earlier one if that trace was used."""
    return jax.jit(traces.remembered(lambda x: factor * x, about))(np.ones(size))[0]


def test_another_program_shape_or_setting_is_traced_anew(monkeypatch):
    assert [times(2), times(3), times(4, "other"), times(5, size=3)] == [2, 2, 4, 5]
    assert times(6, about=None) == 6
    with jax.default_matmul_precision("highest"):
        assert times(7) == 7
    monkeypatch.setenv("GAITJAX_KERNELS", "off")
    assert times(8) == 8


def test_an_edit_of_gaitjax_is_never_missed(monkeypatch):
    assert times(2) == 2
    monkeypatch.setattr(traces, "_source_digest", lambda: b"edited")
    assert [times(3, "during the edit"), times(4, "during the edit")] == [3, 4]
    traces.start()
    assert times(5) == 5


def test_once_a_config_file_has_run_none_is_used(tmp_path):
    assert times(2) == 2
    (tmp_path / "own.py").write_text("from gaitjax.configs.gei_best import get_config")
    gaitjax.load_config(tmp_path / "own.py")
    assert times(3) == 3


def test_damaged_ones_are_replaced_and_old_ones_dropped(kept, monkeypatch):
    assert times(2) == 2
    (file,) = kept.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert [times(3), times(4)] == [3, 3]
    monkeypatch.setattr(traces, "MAX_TRACES", 1)
    assert [times(5, "other"), times(6)] == [5, 6]


def test_only_the_seed_of_a_training_does_not_count(small_dataset):
    small_dataset("gei")
    planner = Planner(None)
    changes = ({}, {"seed": 1}, {"steps": 7}, {"validation_people": 2}, {"loss.margin": 0.3})
    usual, *others = (planner.plan("gei_best", change).made_from for change in changes)
    assert [other == usual for other in others] == [True, False, False, False]


def test_the_second_run_finds_the_first_ones_compiled_step(small_dataset, tiny):
    config = gaitjax.load_config("gei_best", tiny("gei_best"))
    task = make_task(config, small_dataset("gei"))
    state = initial_state(task, 0)

    def program():
        stepper = Stepper(task, state, 0, run="a run")
        return stepper._call.lower(stepper._state, *stepper._batch(0)).as_text()

    assert program() == program()


def test_a_script_starts_from_the_commands_very_weights(small_dataset, tiny):
    task = make_task(gaitjax.load_config("gei_best", tiny("gei_best")), small_dataset("gei"))
    as_the_command = initial_state(task, 0, "run")
    traces.stop()
    chex.assert_trees_all_equal(initial_state(task, 0, "run"), as_the_command)


def test_code_that_calls_back_into_python_runs_as_it_is():
    seen = []

    def watched(x):
        jax.debug.callback(seen.append, x)
        return 2 * x

    traces.stop()
    assert jax.jit(traces.remembered(watched, "watched", always_alike=True))(np.ones(())) == 2
    assert seen == [1]
