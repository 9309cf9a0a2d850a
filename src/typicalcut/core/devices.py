"""Check the device that a user asks for."""

import re

from typicalcut.core.extras import require


def require_device(device: str) -> None:
    """`device` must be "cpu", or a GPU that PyTorch can use."""
    found = (
        re.fullmatch(r"cpu|cuda(?::(0|[1-9][0-9]*))?", device) if isinstance(device, str) else None
    )
    if not found:
        raise ValueError(f"device must be 'cpu', 'cuda' or one such as 'cuda:1', not {device!r}")
    if device == "cpu":
        return
    require("torch", "torch")
    import torch

    count = torch.cuda.device_count()
    if int(found[1] or 0) >= count:
        cause = f"PyTorch finds {count or 'no'} GPU{'s' * (count > 1)}"
        if not torch.backends.cuda.is_built():
            cause = f"this PyTorch ({torch.__version__}) was built without CUDA"
        raise ValueError(f"there is no device {device!r}: {cause}")
