"""No file runs code, writes outside its folder, or takes more memory than it is worth."""

import argparse
import collections
import io
import os
import pickle
import struct
import subprocess
import sys
import tarfile
import types
import zipfile
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gaitjax.data.synthetic import keypoint_walk, silhouettes
from gaitjax.data.walk import PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.inputs import read_walks
from gaitjax.io import limits
from gaitjax.io.archives import unpack
from gaitjax.io.arrays import read_array
from gaitjax.io.pickles import read_pickle
from gaitjax.io.pose_csv import write_pose_csv
from gaitjax.io.torch_file import Placeholder, read_torch


class MakesMarker:
    def __init__(self, marker):
        self.marker = str(marker)

    def __reduce__(self):
        return os.mkdir, (self.marker,)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = tarfile.SYMTYPE, str(content)
                tar.addfile(member)
    return path


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("protocol", range(6))
def test_pickled_arrays_come_back_equal(tmp_path, protocol):
    arrays = [np.arange(6.0).reshape(2, 3).T, np.arange(4, dtype=">i2"), np.zeros((0, 2), bool)]
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"a": arrays, "b": np.float32(2)}, protocol))
    np.testing.assert_equal(read_pickle(tmp_path / "a.pkl"), {"a": arrays, "b": 2})


@pytest.mark.parametrize("suffix", [".pkl", ".npy", ".npz"])
def test_an_array_file_runs_nothing(tmp_path, suffix):
    path, trap = tmp_path / f"walk{suffix}", MakesMarker(tmp_path / "marker")
    if suffix == ".pkl":
        path.write_bytes(pickle.dumps(trap))
    else:
        (np.save if suffix == ".npy" else np.savez)(path, np.array([trap]))
    with pytest.raises(GaitjaxError, match="plain array"):
        read_array(path)
    assert not (tmp_path / "marker").exists()


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.extra("torch")
def test_a_checkpoint_gives_its_tensors_and_runs_nothing(tmp_path, torch, zipped):
    base = torch.arange(24.0).reshape(4, 6)
    tensors = collections.OrderedDict(
        view=base.T[1:, ::2],
        parameter=torch.nn.Parameter(base),
        count=torch.tensor(7),
        short=base.bfloat16(),
        empty=torch.zeros(0, 3),
    )
    foreign = [MakesMarker(tmp_path / "marker"), argparse.Namespace(a=1), torch.nn.Linear(2, 2)]
    path = tmp_path / "model.pth"
    torch.save({"model": tensors, "other": foreign}, path, _use_new_zipfile_serialization=zipped)
    found = read_torch(path)
    expected = {name: tensor.detach().double().numpy() for name, tensor in tensors.items()}
    np.testing.assert_equal(found["model"], expected)
    assert [type(value) for value in found["other"]] == [Placeholder] * 3
    assert not (tmp_path / "marker").exists()
    whole = path.read_bytes()
    for size in (1, 40, len(whole) // 2, len(whole) - 3):
        path.write_bytes(whole[:size])
        with pytest.raises(GaitjaxError, match=r"model\.pth is cut off"):
            read_torch(path)


@pytest.mark.extra("torch")
def test_a_tensor_cannot_reach_outside_its_storage(tmp_path, torch):
    torch.save(torch.zeros(1000), tmp_path / "a.pth")
    with zipfile.ZipFile(tmp_path / "a.pth") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with pytest.raises(GaitjaxError, match="cut off"):
        read_torch(write_zip(tmp_path / "b.pth", members | {"a/data/0": bytes(8)}))


@pytest.mark.extra("torch")
def test_the_released_checkpoint_reads_as_in_pytorch(shared, torch):
    path = shared / "data" / "gaitgraph_resgcn-n39-r8_coco_seq_60.pth"

    class TensorsOnly(pickle.Unpickler):
        def find_class(self, module, name):
            trusted = module == "torch._utils" or name == "OrderedDict"
            return super().find_class(module, name) if trusted else Placeholder

    careful = types.SimpleNamespace(__name__="careful", Unpickler=TensorsOnly)
    expected = torch.load(path, "cpu", careful, weights_only=False)["model"]
    found = read_torch(path)["model"]
    assert len(found) == 317
    np.testing.assert_equal(found, {name: tensor.numpy() for name, tensor in expected.items()})


@pytest.mark.parametrize("write", [write_zip, write_tar])
@pytest.mark.parametrize("name", ["../marker", "a/../../marker", "..\\marker", "{}/marker"])
def test_an_archive_stays_inside_its_folder(tmp_path, write, name):
    path = tmp_path / ("a.zip" if write is write_zip else "a.tgz")
    with pytest.raises(GaitjaxError, match="leads out of its folder"):
        unpack(write(path, {name.format(tmp_path): b"x"}), tmp_path / "out")
    assert not (tmp_path / "marker").exists()


def test_links_in_an_archive_are_not_followed(tmp_path):
    unpack(write_tar(tmp_path / "a.tgz", {"up": tmp_path, "up/marker": b"x"}), tmp_path / "out")
    assert (tmp_path / "out/up/marker").exists()
    assert not (tmp_path / "marker").exists()


def test_archives_that_expand_too_far_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE", 10_000)
    with pytest.raises(GaitjaxError, match="over 200 times its size"):
        unpack(write_zip(tmp_path / "a.zip", {"zeros": bytes(2_000_000)}), tmp_path / "out")
    assert not (tmp_path / "out").exists()
    nested = b""
    for _ in range(4):
        nested = write_zip(tmp_path / "b.zip", {"b.zip": nested}).read_bytes()
    with pytest.raises(GaitjaxError, match="over 3 archives"):
        unpack(tmp_path / "b.zip", tmp_path / "out")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")
def test_small_files_that_claim_to_be_huge_are_refused_under_a_memory_cap(tmp_path):
    for name, side in (("large", 9_000), ("vast", 60_000)):
        Image.new("L", (1, 1)).save(path := tmp_path / f"{name}.png")
        png = path.read_bytes()
        chunk = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
        path.write_bytes(png[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:])
    with open(tmp_path / "shape.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 17, 3)}
        np.lib.format.write_array_header_1_0(file, header)
    (tmp_path / "memo.pkl").write_bytes(b"\x80\x02]r\xff\xff\xff\x7f.")
    (tmp_path / "lists.pkl").write_bytes(pickle.dumps([[[[0.0] * 999] * 999] * 999]))
    (tmp_path / "repeats.pkl").write_bytes(pickle.dumps([np.zeros((999, 999), np.uint8)] * 9999))
    with open(tmp_path / "sparse.pkl", "wb") as file:
        file.truncate(limits.MAX_ARRAY_BYTES + limits.MB)
    script = (
        "import resource, sys; from gaitjax.inputs import read_walks;"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize();"
        "resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2);"
        "print(*read_walks(sys.argv[1:], 'gei')[1], sep='\\n')"
    )
    lines = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path], text=True
    ).splitlines()
    causes = ["pixels", "limit", "memo index", "limit", "cut off", "limit", "pixels"]
    assert all(cause in line for cause, line in zip(causes, lines, strict=True)), lines


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    poses = keypoint_walk(1, "nm", 1, 90).keypoints[:2]
    write_pose_csv(folder / "a.csv", [PoseWalk("a", poses, np.arange(2))])
    (folder / "a.json").write_text(f'[{{"image_id": 1, "keypoints": {poses[0].ravel().tolist()}}}]')
    (folder / "a.pkl").write_bytes(pickle.dumps(poses, 4))
    np.save(folder / "a.npy", poses)
    np.savez(folder / "a.npz", poses)
    Image.fromarray(silhouettes(1, "nm", 1, 90)[30]).save(folder / "a.png")
    write_zip(folder / "a.zip", {"a.npy": (folder / "a.npy").read_bytes()})
    write_tar(folder / "a.tgz", {"a.npy": (folder / "a.npy").read_bytes()})
    return folder


@pytest.mark.parametrize("suffix", ["csv", "json", "pkl", "npy", "npz", "png", "zip", "tgz"])
@settings(max_examples=40)
@given(
    place=st.floats(0, 1), removed=st.sampled_from([0, 1, 9, 10**6]), added=st.binary(max_size=3)
)
def test_a_damaged_file_gives_a_sound_walk_or_a_reason(samples, suffix, place, removed, added):
    whole = (samples / f"a.{suffix}").read_bytes()
    cut = int(place * len(whole))
    path = samples / f"damaged.{suffix}"
    path.write_bytes(whole[:cut] + added + whole[cut + removed :])
    try:
        walks, skipped = read_walks([path], "gei" if suffix == "png" else "keypoints")
    except GaitjaxError as error:
        assert "damaged" in str(error)
    else:
        assert walks or skipped
        assert all(np.isfinite(w.gei if suffix == "png" else w.keypoints).all() for w in walks)
