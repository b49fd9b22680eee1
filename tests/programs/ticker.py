"""Has a small job each millisecond, and collects a large heap twice a second."""

import gc
import time

heap = [[number] for number in range(300_000)]
for tick in range(1, 3001):
    time.sleep(0.001)
    if tick % 500 == 0:
        gc.collect()
