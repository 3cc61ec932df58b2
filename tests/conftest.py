import os
import signal

from hypothesis import settings

from tests.support import inputs

# Tests share one cache beside the downloads, so kernel build folders are reused. A test of
# caching itself sets FREEZE_CACHE_DIR to a folder of its own.
os.environ["FREEZE_INPUTS_DIR"] = str(inputs.root())
os.environ["FREEZE_CACHE_DIR"] = str(inputs.root() / "freeze-cache")
os.environ.update(inputs.GIT_ENV)
# The tests start freeze hundreds of times, and each would compile it anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell starts a background job with Ctrl-C ignored, which freeze would inherit and respect.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("long", max_examples=5_000, deadline=None, database=None)
settings.load_profile(os.environ.get("FREEZE_FUZZ", "seeded"))
