"""The pipeline's load on PostgreSQL: bytes a result, CPU, and the time of every endpoint.

python -m benchmarks.postgres [--reports N] [--requests N]
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import inputs
from benchmarks.speed.endpoints import endpoints
from benchmarks.speed.server import running
from tests.support.postgres import postgres_server

_TESTS, _SEED = 2000, 1
_SIZES = """
    SELECT schemaname, sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables
    GROUP BY 1 ORDER BY 2 DESC
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--reports", type=int, default=600)
    parser.add_argument("--requests", type=int, default=10, help="of each endpoint")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch, postgres_server() as postgres:
        history = inputs.history(Path(scratch, "reports"), args.reports, _TESTS, _SEED)
        os.environ["FLAKEPROOF_DATABASE_URL"] = url = postgres.new_database()
        os.environ["FLAKEPROOF_API_REQUESTS_PER_SECOND"] = "10000"
        with running(Path(scratch, "data")) as server:
            load, results = server.load("shop", history.runs), args.reports * _TESTS
            sizes = dict(postgres.sql(_SIZES, url))
            for name, size in {**sizes, "in all": sum(sizes.values())}.items():
                print(f"{name.removeprefix('flakeproof_')}: {size / results:.1f} bytes a result")
            print(f"{load.wall:.0f} s; {load.cpu.total():.0f} s of CPU, besides PostgreSQL's own")
            print(endpoints(server, {"shop": history}, args.requests, _SEED))


if __name__ == "__main__":
    main()
