"""flakeproof spend: what the model has cost."""

import argparse
from datetime import timedelta

from flakeproof.connection import add_data_dir_flag, require_servers_database
from flakeproof.terminal import plain, print_json, say
from flakeproof_shared.errors import BadInput
from flakeproof_shared.model.spend import KEPT_DAYS, Spend, today
from flakeproof_shared.settings import load_settings

_COLUMNS = ("day", "repo", "task", "model", "job", "ending")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--days", type=int, default=30, metavar="N", help="how far back (30)")
    parser.add_argument(
        "--by", nargs="+", choices=_COLUMNS, default=["day", "repo", "task"], help="a row for each"
    )
    add_data_dir_flag(parser)
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.days <= KEPT_DAYS:
        raise BadInput(f"--days must be from 1 to {KEPT_DAYS}")
    settings = load_settings(data_dir=args.data_dir)
    require_servers_database(settings)
    spend, budgets, day = Spend(settings), settings.budgets, today()
    by = list(dict.fromkeys(args.by))
    rows = spend.totals(by, since=day - timedelta(args.days - 1))
    spent = {
        period: spend.totals(since=start)[0]["dollars"]
        for period, start in (("today", day), ("month", day.replace(day=1)))
    }
    if args.json:
        rows = [row | {"day": str(row["day"])} if "day" in row else row for row in rows]
        print_json({**spent, "budgets": budgets.model_dump(), "rows": rows})
        return 0
    for row in rows:
        prompt = row["uncached"] + row["cache_write"] + row["cache_read"]
        usage = f"calls {row['calls']}, tokens in {prompt:,} ({row['cache_read']:,} from the cache)"
        usage += f", out {row['output']:,}"
        if unsettled := row["calls"] - row["settled"]:
            usage += f"; {unsettled} counted at the highest cost, as no answer has come"
        labels = " ".join(str(row[name] or "open") for name in by)
        say(plain(f"${row['dollars']:.4f}".rjust(9), "bold"), labels, plain(usage, "dim"))
    say(
        f"Today ${spent['today']:.2f} of ${budgets.day:g}; "
        f"this month ${spent['month']:.2f} of ${budgets.month:g}."
    )
    return 0
