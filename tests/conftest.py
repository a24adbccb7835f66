import functools
import logging
import os
import tarfile
from pathlib import Path

import filelock
import numpy as np
import pytest
from hypothesis import settings

import gaitjax
from gaitjax.data.dataset import Labels

# Tiny models take far longer to compile than to run. Commands that tests start inherit this.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Keeps the tests, and the commands they start, out of the user's datasets and caches."""
    base = tmp_path_factory.getbasetemp()
    home = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "home"
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("TFDS_DATA_DIR", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
            patch.setenv(variable, str(home / variable.lower()))
        gaitjax.tune_process()
        yield home


@pytest.fixture(autouse=True)
def logging_as_in_a_library():
    """The command line takes over gaitjax's logger, which would hide later tests' records."""
    yield
    logger = logging.getLogger("gaitjax")
    logger.handlers, logger.propagate = [], True


@pytest.fixture(scope="session")
def small_dataset(own_home):
    """The synthetic walkers, by kind."""
    return functools.cache(lambda kind: gaitjax.load_dataset("synthetic", kind=kind))


_TINY = {
    "gaitgraph": {"model.width": 8, "model.reduction": 2, "clips.frames": 8, "test.frames": 8},
    "slack_gan": {"model.width": 2, "loss.discriminator_width": 2, "matching.pca_components": 16},
    "gei_best": {"model.width": 2, "model.depth": 0, "model.embedding_size": 4},
    "skeleton_best": {"model.width": 4, "model.depth": 1, "clips.frames": 6, "test.frames": 6},
    "gaitbase": {"model.width": 2, "model.embedding_size": 3, "clips.frames": 2},
    "silhouette_best": {"model.width": 2, "model.embedding_size": 3, "clips.frames": 6},
}
_TINY["gaitbase"]["loss.walks_per_person"] = 2


@pytest.fixture(scope="session")
def tiny():
    """The overrides that make a named config train in seconds."""

    def overrides(name, **changes):
        small = next(fields for start, fields in _TINY.items() if name.startswith(start))
        return {"dataset": "synthetic", "steps": 6, "batch_size": 8, **small, **changes}

    return overrides


@pytest.fixture(scope="session")
def trained(own_home, tiny):
    """The folder of a finished tiny run, which tests must not change."""

    @functools.cache
    def folder(name):
        with filelock.FileLock(own_home / f"{name}.lock"):
            if not (own_home / name / "results.json").exists():
                gaitjax.train(name, own_home / name, tiny(name, checkpoint_every=3))
        return own_home / name

    return folder


@pytest.fixture(scope="session")
def labels_of():
    """Labels from names such as 075-nm-01-090."""

    def labels(names, frames=100):
        names = np.asarray(names)
        person, condition, walk, view = np.array([name.split("-") for name in names]).T
        counts = np.broadcast_to(frames, len(names))
        return Labels(names, person, condition, walk.astype(int), view.astype(int), counts, names)

    return labels


@pytest.fixture(scope="session")
def shared():
    """The folder with real data and PyTorch's reference numbers, which we may not pass on."""
    folder = os.environ.get("GAITJAX_TEST_DATA")
    if not folder:
        pytest.skip("GAITJAX_TEST_DATA does not name the folder with the reference data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def extracted(shared, tmp_path_factory):
    """A new folder with all of one of the reference data's archives."""

    def folder_of(name):
        folder = tmp_path_factory.mktemp(name)
        with tarfile.open(shared / f"data/{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return folder

    return folder_of


@pytest.fixture(scope="session")
def casia_b_silhouettes(extracted):
    """Sixty walks in OpenGait's layout."""
    return next(extracted("casia_b_silhouettes").rglob("001")).parent


@pytest.fixture(scope="session")
def cases(extracted):
    """Small inputs, each of which stands for a kind of fault."""
    return next(extracted("cases").rglob("turning")).parent


def pytest_runtest_setup(item):
    for marker in item.iter_markers("extra"):
        pytest.importorskip(*marker.args)


def pytest_sessionfinish(session):
    """Where the reference data exists, a skipped test is a check that silently did not run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    strict = os.environ.get("CI") and os.environ.get("GAITJAX_TEST_DATA")
    skipped = reporter.stats.get("skipped", []) if reporter else []
    if session.config.getoption("markexpr") != "extra":
        skipped = [test for test in skipped if "could not import" not in str(test.longrepr)]
    if strict and skipped:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
