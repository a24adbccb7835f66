import importlib.util

from gaitjax.errors import GaitjaxError


def require_torch() -> None:
    if not importlib.util.find_spec("torch"):
        raise GaitjaxError("This needs PyTorch. In gaitjax's folder, run: pip install '.[torch]'")
