"""A frozen DINOv2 network, from the model hub or a folder.

References
----------
Oquab et al., "DINOv2: Learning robust visual features without supervision", TMLR, 2024.
"""

import hashlib
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from transformers import Dinov2Config, Dinov2Model

# The hub's main branch may move, but `photo-deep` works only with the weights that it learned on.
_REVISIONS = {"facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
# Other settings can name code to fetch and run, so only these are read.
_SETTINGS = (
    "hidden_size",
    "image_size",
    "layer_norm_eps",
    "mlp_ratio",
    "num_attention_heads",
    "num_hidden_layers",
    "patch_size",
    "qkv_bias",
    "use_swiglu_ffn",
)
_MEAN = np.array([123.675, 116.28, 103.53], np.float32)  # of ImageNet, as DINOv2 expects
_SPREAD = np.array([58.395, 57.12, 57.375], np.float32)
_lock = threading.Lock()
_users_threads: list[int] = []


class Backbone:
    def __init__(self, source: str) -> None:
        settings, weights = _find(source, "config.json"), _find(source, "model.safetensors")
        try:
            self._network = _network(settings, weights)
        except Exception as error:  # Three libraries read the files, each with errors of its own.
            raise ValueError(f"cannot take features from {source}: {error}") from None
        with weights.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()
        self.patch: int = self._network.config.patch_size
        self.width: int = self._network.config.hidden_size

    def tokens(self, pixels: np.ndarray, depths: int) -> np.ndarray:
        """Unit vectors (rows, columns, depths, width), for RGB pixels that make whole patches."""
        batch = torch.from_numpy((pixels - _MEAN) / _SPREAD).permute(2, 0, 1)[None]
        with _one_thread(), torch.inference_mode():
            states = self._network(batch, output_hidden_states=True).hidden_states
            chosen = [states[(len(states) - 1) * (k + 1) // depths][0, 1:] for k in range(depths)]
            tokens = self._network.layernorm(torch.stack(chosen, dim=1))
            tokens = torch.nn.functional.normalize(tokens, dim=-1)
        return tokens.numpy().reshape(len(pixels) // self.patch, -1, *tokens.shape[1:])


_cached = lru_cache(maxsize=2)(Backbone)


def load_backbone(source: str) -> Backbone:
    with _lock:
        return _cached(source)


def _find(source: str, name: str) -> Path:
    if Path(source).is_dir():
        if not Path(source, name).is_file():
            raise FileNotFoundError(f"cannot take features from {source}: it has no {name}")
        return Path(source, name)
    revision = _REVISIONS.get(source)
    try:
        at_hand = try_to_load_from_cache(source, name, revision=revision)
        if isinstance(at_hand, str):
            return Path(at_hand)
        return Path(hf_hub_download(source, name, revision=revision))
    except Exception as error:  # The hub's client lets its HTTP library's own errors through.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise FileNotFoundError(
            f"cannot take features from {source}: there is no such folder, and the download of "
            f"its {name} from the model hub failed or broke off ({cause}); check the name and the "
            "connection and try again, or give a folder that holds the files"
        ) from None


def _network(settings: Path, weights: Path) -> Dinov2Model:
    stated = json.loads(settings.read_bytes())
    if not isinstance(stated, dict) or stated.get("model_type") != "dinov2":
        raise ValueError("it is not a DINOv2 network, such as facebook/dinov2-small")
    config = Dinov2Config(**{name: stated[name] for name in _SETTINGS if name in stated})
    with _no_progress_bars():
        network, report = Dinov2Model.from_pretrained(
            None,
            config=config,
            state_dict=load_file(weights),
            dtype=torch.float32,
            output_loading_info=True,
        )
    if report["missing_keys"]:
        raise ValueError(f"its weights lack {min(report['missing_keys'])}")
    return network.eval()


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    from transformers.utils import logging

    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()


@contextmanager
def _one_thread() -> Iterator[None]:
    """PyTorch's rounding depends on its number of threads. Callers run views side by side."""
    with _lock:
        # A thread that starts while another is in here would take 1 for the user's setting.
        _users_threads.append((_users_threads or [torch.get_num_threads()])[0])
        torch.get_num_threads()  # A thread's first call resets its count, so make that one now.
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            torch.set_num_threads(_users_threads.pop())
