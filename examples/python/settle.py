"""Reserves an estimated cost before a job, and settles the real cost after it."""

import math
import os
import time

import redis

sluice = redis.Redis.from_url("redis://" + os.environ.get("SLUICE_ADDR", "127.0.0.1:7379"))

BUDGET = ("CL.WINDOW", "tokens:ann", 10000, "1h", "SLIDING")


def metered(estimate, job):
    """Runs a job against a budget of 10,000 tokens in any hour. The job returns what it used."""
    sent = time.monotonic()
    limited, _, left, *_ = sluice.execute_command(*BUDGET, "COST", estimate)
    if limited:
        print(f"refused {estimate}, {left} left")
        return
    used = job()

    # A negative difference is a refund, which needs AGE. A positive one is already spent, so it needs FORCE.
    # AGE counts back from when the refund arrives, so it has three seconds to spare for the trip.
    age = f"{math.ceil((time.monotonic() - sent) * 1000) + 3000}ms"
    _, _, left, *_ = sluice.execute_command(*BUDGET, "COST", used - estimate, "AGE", age, "FORCE")
    print(f"reserved {estimate}, used {used}, {left} left")


for tokens in (2500, 5200, 100):
    metered(4000, lambda: tokens)
