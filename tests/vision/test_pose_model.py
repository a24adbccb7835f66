import functools
import hashlib
import http.server
import sys
import threading

import pytest

from gaitjax.errors import GaitjaxError
from gaitjax.vision import pose_model
from gaitjax.vision.front_end import open_backend

MODEL = b"stands for a model"
SHA256 = hashlib.sha256(MODEL).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "model.task").write_bytes(MODEL)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}/model.task"
        yield server
        server.shutdown()


def test_the_model_is_downloaded_once_and_offline_the_message_says_what_to_fetch(server, tmp_path):
    assert pose_model.download(server.url, SHA256, tmp_path / "cache").read_bytes() == MODEL
    server.shutdown()
    server.server_close()
    assert pose_model.download(server.url, SHA256, tmp_path / "cache").read_bytes() == MODEL
    with pytest.raises(GaitjaxError, match=f"Fetch {server.url} .* set GAITJAX_POSE_MODEL"):
        pose_model.download(server.url, SHA256, tmp_path / "other cache")


def test_a_download_with_another_hash_is_not_kept(server, tmp_path):
    with pytest.raises(GaitjaxError, match="checksum is wrong"):
        pose_model.download(server.url, pose_model.MODEL_SHA256, tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


def test_each_missing_piece_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("GAITJAX_POSE_MODEL", str(tmp_path / "pose.task"))
    monkeypatch.setenv("GAITJAX_POSE_WEIGHTS", str(tmp_path))
    with pytest.raises(GaitjaxError, match=r"pose\.task, which is not a file"):
        pose_model.find_pose_model()
    with pytest.raises(GaitjaxError, match=r"yolov3\.weights and pose_hrnet_w32_384x288\.pth"):
        open_backend("hrnet_w32")
    with pytest.raises(GaitjaxError, match="Choose mediapipe, hrnet_w48, hrnet_w32"):
        open_backend("openpose")
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(GaitjaxError, match=r"pip install '\.\[video\]'"):
        open_backend("mediapipe")


@pytest.mark.extra("ai_edge_litert")
def test_a_file_that_is_no_pose_model(tmp_path, monkeypatch):
    monkeypatch.setenv("GAITJAX_POSE_MODEL", str(tmp_path / "pose.task"))
    with pytest.raises(GaitjaxError, match=r"pose\.task, which is not a file"):
        open_backend("mediapipe")
    (tmp_path / "pose.task").write_bytes(MODEL)
    with pytest.raises(GaitjaxError, match=r"pose\.task is not MediaPipe's pose model"):
        open_backend("mediapipe")
