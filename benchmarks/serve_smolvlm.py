"""Serve SmolVLM on loopback, set up for a CPU: each image is one tile of 512 px, not up to 17.

    python benchmarks/serve_smolvlm.py [PORT]
    visverify judge DATASET --judge chat:HuggingFaceTB/SmolVLM-256M-Instruct \
        --base-url http://127.0.0.1:PORT/v1 --connections 1 --max-tokens 32 --out ANSWERS

Needs `torch`, `transformers[serving]` and `num2words`.
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
ONE_TILE = {"do_image_splitting": False, "size": {"longest_edge": 512}}


@contextmanager
def run_server(port: int) -> Iterator[str]:
    """Yield the server's base URL once it answers, and stop it afterwards."""
    weights = snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    with tempfile.TemporaryDirectory() as temporary_directory:
        _copy_with_one_tile(Path(weights), Path(temporary_directory, MODEL))
        command = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--log-level", "warning"]
        command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
        with subprocess.Popen(command, cwd=temporary_directory, stdout=subprocess.DEVNULL) as server:
            try:
                _wait_until_ready(server, f"http://127.0.0.1:{port}/health")
                yield f"http://127.0.0.1:{port}/v1"
            finally:
                server.terminate()


def _copy_with_one_tile(weights: Path, directory: Path) -> None:
    directory.mkdir(parents=True)
    for file in weights.iterdir():
        if file.name == "preprocessor_config.json":
            (directory / file.name).write_text(json.dumps(json.loads(file.read_text()) | ONE_TILE))
        else:
            (directory / file.name).symlink_to(file)


def _wait_until_ready(server: subprocess.Popen, url: str) -> None:
    while server.poll() is None:
        with suppress(httpx2.HTTPError):
            httpx2.get(url).raise_for_status()
            return
        time.sleep(1)
    sys.exit("transformers serve stopped before it was ready")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), run_server(int(sys.argv[1]) if sys.argv[1:] else 8000) as base_url:
        print(f"Serving {MODEL} at {base_url}", flush=True)
        signal.pause()
