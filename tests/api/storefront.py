"""A made-up month of a web shop's CI, with flakes, an outage, a break and red pull requests."""

import random
from datetime import UTC, datetime, timedelta
from xml.sax.saxutils import quoteattr

REPO = "acme/storefront"
VARIANTS = ("py3.12", "py3.13")
MODULES = {
    "checkout.test_payment": "3ds_challenge card_declined refund partial_refund saved_card receipt",
    "checkout.test_cart": "merge_on_sign_in add_item remove_item coupon_stacking free_shipping",
    "search.test_index": "reindex_after_import facets synonyms typos ranking empty_query",
    "orders.test_export": "csv_order totals time_zone large_export cancelled archive",
    "accounts.test_sessions": "token_refresh sign_out remember_me lockout two_factor",
    "inventory.test_stock": "reserve release oversell restock backorder audit_trail transfer",
    "inventory.test_warehouse": "pick pack ship split_shipment returns cycle_count",
}
FLAKES = {
    "3ds_challenge": (0.2, "TimeoutError: waited 5.0 s for the challenge frame to load"),
    "reindex_after_import": (
        0.12,
        "AssertionError: assert 118 == 120\n  where 118 = index.count()",
    ),
    "csv_order": (0.07, "AssertionError: assert ['SKU-2', 'SKU-1'] == ['SKU-1', 'SKU-2']"),
    "token_refresh": (0.05, "AssertionError: the session of jane.doe@example.org expired early"),
    "merge_on_sign_in": (0.04, "KeyError: 'guest_cart'"),
}
OUTAGE = (
    "psycopg.OperationalError: connection to server at db-ci, port 5432 failed: Connection refused"
)
BREAK = "AssertionError: assert Decimal('17.99') == Decimal('18.00')"
SLIP = "TypeError: apply_coupon() missing 1 required positional argument: 'currency'"
TOPICS = ["gift-cards", "saved-carts", "faster-search", "vat-rounding", "new-receipts", "wishlist"]


def builds(count, days=30):
    """Each job's details and report. Main breaks at the end, and one pull request stays red."""
    chance, now = random.Random(11), datetime.now(UTC)
    moments = [now - timedelta(days=chance.uniform(0.1, days - 1)) for _ in range(count * 2)]
    moments = [at for at in moments if at.weekday() < 5 or chance.random() < 0.25][: count - 3]
    moments = sorted(moments) + [now - timedelta(minutes=ago) for ago in (95, 41, 12)]
    for number, at in enumerate(moments):
        left = len(moments) - number
        is_outage = number == count * 2 // 3
        is_main = left in (1, 3) or is_outage or (left != 2 and chance.random() < 0.65)
        run = {
            "run_id": str(4800 + number),
            "commit": f"{chance.getrandbits(160):040x}",
            "branch": "main"
            if is_main
            else "coupon-currency"
            if left == 2
            else chance.choice(TOPICS),
        }
        for variant in VARIANTS:
            for attempt in (1, 2, 3):
                failing = {
                    name: text
                    for name, (rate, text) in FLAKES.items()
                    if chance.random() < rate / 2
                }
                if is_outage and attempt == 1:
                    hit = f"{MODULES['inventory.test_stock']} {MODULES['inventory.test_warehouse']}"
                    failing = dict.fromkeys(hit.split(), OUTAGE)
                failing |= {"totals": BREAK} if left in (1, 3) else {}
                failing |= {"coupon_stacking": SLIP} if left == 2 else {}
                when = (at + timedelta(minutes=3 * attempt)).isoformat()
                details = {**run, "variant": variant, "attempt": attempt, "timestamp": when}
                yield details, _report(failing, chance)
                if not failing or (left <= 3 and attempt == 2):
                    break


def _report(failing, chance):
    cases = [
        f'<testcase classname="tests.{module}" name="test_{name}" time="{9 + chance.random():.2f}">'
        + (f"<failure message={quoteattr(failing[name])}/>" if name in failing else "")
        + "</testcase>"
        for module, names in MODULES.items()
        for name in names.split()
    ]
    return f"<testsuite>{''.join(cases)}</testsuite>".encode()
