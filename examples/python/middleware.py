"""Serves HTTP, and allows each client 5 requests in any minute."""

import logging
import math
import os
from wsgiref.simple_server import make_server

import redis

sluice = redis.Redis.from_url("redis://" + os.environ.get("SLUICE_ADDR", "127.0.0.1:7379"))


def rate_limit(app):
    """Wraps any WSGI application, such as one of Flask or Django."""

    def limited_app(environ, start_response):
        try:
            limited, limit, remaining, retry_ms, reset_ms, _ = sluice.execute_command(
                "CL.WINDOW", "http:" + environ["REMOTE_ADDR"], 5, "1m", "SLIDING"
            )
        except redis.RedisError:
            logging.exception("no answer from sluice")
            start_response("503 Service Unavailable", [])
            return [b"Service Unavailable\n"]

        seconds = math.ceil((retry_ms if limited else reset_ms) / 1000)
        quota = [
            ("RateLimit-Policy", f'"minute";q={limit};w=60'),
            ("RateLimit", f'"minute";r={remaining};t={seconds}'),
        ]
        if limited:
            start_response("429 Too Many Requests", quota + [("Retry-After", str(seconds))])
            return [b"Too Many Requests\n"]
        return app(environ, lambda status, headers, *rest: start_response(status, headers + quota, *rest))

    return limited_app


def hello(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [b"Hello\n"]


with make_server("127.0.0.1", int(os.environ.get("PORT", 8080)), rate_limit(hello)) as server:
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
