"""DINOv2's graph against its authors' network, and the ways in which its weights arrive."""

import http.server
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import safetensors.numpy
from skimage import data

import wavecut
from wavecut.features import dino

pytestmark = pytest.mark.usefixtures("dinov2")
FETCH = "from wavecut.features import dino; dino.load_weights()"


@pytest.mark.parametrize("shape", [(9, 13), (40, 2)])
def test_the_graphs_agree_with_transformers(shape):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    rows, columns = shape
    rgb = data.retina()[300:, 300:][: rows * 14, : columns * 14]
    values = (rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    network = transformers.Dinov2Model.from_pretrained(dino.MODEL, revision=dino.REVISION)
    with torch.inference_mode():
        photo = torch.tensor(values).float().permute(2, 0, 1)[None]
        states = network(photo, output_hidden_states=True).hidden_states
        expected = np.vstack([network.layernorm(states[layer]).numpy() for layer in dino.LAYERS])
    patches = rgb.reshape(rows, 14, columns, 14, 3).swapaxes(1, 2).copy()
    (exact,), (rounded,) = (each.run(1, patches=patches) for each in (dino.ON_GPU, dino.ON_CPU))
    assert np.abs(exact - expected).max() < 0.01
    assert np.corrcoef(rounded[-1].ravel(), expected[-1].ravel())[0, 1] > 0.97


def test_a_gpu_that_is_not_there_gets_a_message():
    with pytest.raises(RuntimeError, match=r"GPU 99 was not found.*leave the device out"):
        wavecut.foods(np.zeros((9, 9)), device="cuda:99")


def test_a_folder_takes_the_place_of_the_hub(tmp_path, monkeypatch):
    weights, path = dino.load_weights(), tmp_path / "model.safetensors"
    monkeypatch.setenv("WAVECUT_DINOV2", str(tmp_path))
    with pytest.raises(ImportError, match=r"copy model\.safetensors of facebook/dinov2-small"):
        dino.load_weights()
    safetensors.numpy.save_file(weights, path)
    assert dino.load_weights().keys() == weights.keys()
    safetensors.numpy.save_file(weights | {"layernorm.bias": weights["layernorm.weight"]}, path)
    with pytest.raises(ImportError, match="another model"):
        dino.load_weights()
    os.truncate(path, 1000)
    with pytest.raises(ImportError, match="cannot use"):
        dino.load_weights()


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves the weights. While the server is `stalling`, it stops half way."""

    def do_HEAD(self):
        self.server.requests.append((self.command, self.path, str(self.headers)))
        self.send_response(200)
        self.send_header("X-Repo-Commit", dino.REVISION)
        self.send_header("ETag", '"weights"')
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        content = self.server.content
        if self.server.stalling:
            self.wfile.write(content[: len(content) // 2])
            self.server.half_sent.set()
            self.rfile.read()
        else:
            self.wfile.write(content)


@pytest.fixture
def hub(tmp_path):
    """A local hub, whose `start` runs Python with an empty cache."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.content = safetensors.numpy.save(dino.load_weights())
        server.requests, server.stalling, server.half_sent = [], False, threading.Event()
        dropped = "HF_", "WAVECUT_DINOV2"
        env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_TOKEN": "hf_private"}
        env |= {"HF_HOME": str(tmp_path / "home"), "no_proxy": "127.0.0.1"}
        server.start = lambda code, *arguments, **more: subprocess.Popen(
            [sys.executable, "-c", code, *arguments], env=env | more, stderr=subprocess.PIPE
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_the_weights_come_once_after_an_interruption_and_two_runs_at_once(hub):
    hub.stalling = True
    with hub.start(FETCH) as first:
        assert hub.half_sent.wait(120)
        first.kill()
    hub.stalling = False
    for run in [hub.start(FETCH), hub.start(FETCH)]:
        _, errors = run.communicate()
        assert run.returncode == 0, errors
    seen = list(hub.requests)
    assert [method for method, *_ in seen].count("GET") == 2
    for _, path, headers in seen:
        assert path == f"/{dino.MODEL}/resolve/{dino.REVISION}/model.safetensors"
        assert "hf_private" not in headers
        assert "torch" not in headers
    with hub.start(FETCH) as later:
        assert (later.wait(), hub.requests) == (0, seen)


def test_without_a_connection_the_command_says_what_to_do(hub, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((9, 9)))
    arguments = "foods", tmp_path / "a.npy", "-o", tmp_path / "out"
    run = hub.start("from wavecut.app.cli import main; main()", *arguments, HF_HUB_OFFLINE="1")
    errors = run.communicate()[1].decode()
    assert run.returncode == 2
    assert "connect to huggingface.co" in errors
    assert "Traceback" not in errors
