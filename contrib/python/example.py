"""sudo whylat trace -- python3 example.py"""

import time

import whylat

for order in range(1, 1001):
    with whylat.Span("order"):
        total = sum(range(200))
        if order % 250 == 0:
            time.sleep(0.02)
