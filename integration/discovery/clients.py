"""Usage: clients.py ADDR...

Starts a client of each mode from each address. Each counts its calls under its own name, until the
process is ended.
"""

import sys
import threading
import time

from redis.cluster import RedisCluster
from redis.exceptions import RedisClusterException, RedisError
from redis.sentinel import Sentinel

SCRIPT = "return redis.call('INCR', KEYS[1])"


def run(name, client):
    while True:
        try:
            client.eval(SCRIPT, 1, name)
        except (RedisError, RedisClusterException) as error:
            print(name, repr(error), flush=True)
        time.sleep(0.02)


seeds = [(host, int(port)) for host, port in (address.split(":") for address in sys.argv[1:])]
for first, (host, port) in enumerate(seeds):
    # redis-py never learns of other sentinels, so it is given the rest as well.
    name = f"redis-py-sentinel@{host}:{port}"
    client = Sentinel(seeds[first:] + seeds[:first]).master_for("sluice", client_name=name)
    threading.Thread(target=run, args=(name, client)).start()

    name = f"redis-py-cluster@{host}:{port}"
    client = RedisCluster(host=host, port=port, client_name=name)
    threading.Thread(target=run, args=(name, client)).start()
