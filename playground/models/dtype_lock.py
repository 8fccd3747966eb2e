"""While transformers builds a model, even on the meta device, it changes torch's default dtype for every thread.

So building a model, and each pass of one, hold this lock.
"""

import threading

TORCH_DEFAULTS = threading.RLock()
