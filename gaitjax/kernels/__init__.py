"""Every fast path, and all that knows which kind of device runs. GAITJAX_KERNELS=off stops them.

No layer calls into this package. `fast` traces a plain function and swaps the operations that it
knows for equal ones, so it speeds up whatever the layers compute as they now stand.
"""

from gaitjax.kernels.device import compiled, kept
from gaitjax.kernels.rewriting import fast, for_each

__all__ = ["compiled", "fast", "for_each", "kept"]
