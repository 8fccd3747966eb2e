"""A lock on torch's default dtype, held while building a model and during each forward pass.

While transformers builds a model, even on the meta device, it changes that default for every thread.
"""

import threading

TORCH_DEFAULTS = threading.RLock()
