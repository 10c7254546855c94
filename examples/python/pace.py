"""Spaces calls to someone else's API at 10 a second, across every process that shares the key."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import redis

sluice = redis.Redis.from_url("redis://" + os.environ.get("SLUICE_ADDR", "127.0.0.1:7379"))


def wait_for_turn():
    """Takes one of 3 places in the queue, and returns when it is the caller's turn.

    BLOCK has sluice hold the reply until then. That suits redis-py, where each thread gets its own connection.
    """
    while True:
        limited, _, _, retry_ms, _, _ = sluice.execute_command("CL.LEAKY", "partner-api", 3, 10, "1s", "BLOCK")
        if not limited:
            return
        time.sleep(retry_ms / 1000)


def call(start):
    wait_for_turn()
    return round((time.monotonic() - start) * 1000)


with ThreadPoolExecutor(6) as pool:
    for ms in sorted(pool.map(call, [time.monotonic()] * 6)):
        print(f"called at {ms} ms")
