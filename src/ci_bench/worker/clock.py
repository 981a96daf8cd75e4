"""The worker's clocks, which a test that freezes or patches time cannot reach.

`mock.patch` replaces a function in `time`, and freezegun also rebinds every attribute of every
module that is that function. A partial keeps the real one, and is not mistaken for it.
"""

import time
from functools import partial

perf_counter = partial(time.perf_counter)
monotonic = partial(time.monotonic)
process_time = partial(time.process_time)
thread_time = partial(time.thread_time)
clock_gettime = partial(time.clock_gettime)
sleep = partial(time.sleep)
