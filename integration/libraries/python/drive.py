"""Makes calls through a strategy of the limits package. See ../libraries.go."""

import sys

from limits import RateLimitItemPerHour
from limits.storage import storage_from_string
from limits.strategies import STRATEGIES

name, address, key, limit, calls = sys.argv[1:]
limiter = STRATEGIES[name.removeprefix("limits/")](storage_from_string(f"redis://{address}"))
rate = RateLimitItemPerHour(int(limit))
for _ in range(int(calls)):
    print("true" if limiter.hit(rate, key) else "false")
