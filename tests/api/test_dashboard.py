import json
import re
from html import unescape

import pytest
import requests
from playwright.sync_api import expect

from flakeproof_shared.identity import id_of_test
from tests.api.browsing import chromium
from tests.api.storefront import REPO
from tests.support.processes import eventually

MARKUP = "<img src=x onerror=alert(1)>{{7*7}}\u202e"


def signed_in(demo, name="owner"):
    session = requests.Session()
    assert session.post(f"{demo.url}/sign-in", {"code": demo.tokens.link(name)}).ok
    return session


def form_key(page):
    return re.search(r'name="key" value="(\w+)"', page.text)[1]


def test_a_person_signs_in_finds_a_flaky_test_and_approves_its_fix(demo):
    eventually(lambda: demo.actions("shop", kind="pull_request"))
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        page, complaints, asked = browser.new_page(color_scheme="light"), [], []
        page.set_default_timeout(60_000)
        page.on(
            "console", lambda message: complaints.extend([message.text] * (message.type == "error"))
        )
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: asked.append(request.url))
        page.goto(demo.url)
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        page.goto(demo.link)
        page.get_by_role("button", name="Sign in").click()
        page.locator(".switcher summary").click()
        page.get_by_role("link", name="shop", exact=True).click()
        expect(page.locator("h2").first).to_have_text("Why is my build red?")
        questions = ["Which flakes cost us most?", "What waits for me?"]
        assert page.locator("h2").all_inner_texts()[1:3] == questions
        expect(page.get_by_role("region", name="Why is my build red?")).to_contain_text("Defect")

        page.wait_for_load_state()
        page.get_by_role("button", name="Switch between light and dark").click()
        page.keyboard.press("/")
        page.keyboard.type("dollars\n")
        page.get_by_role("link", name="test_prices_are_in_dollars").first.press("Enter")
        expect(page.locator("h1")).to_contain_text("Flaky")
        expect(page.locator("body")).to_have_css("background-color", "rgb(13, 15, 20)")
        expect(page.get_by_role("region", name="Root cause")).to_contain_text("shop.money.currency")
        expect(page.locator(".strip rect.flaky")).to_have_count(2)

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_role("link", name="Review the fix").click()
        expect(page.locator(".diff .added").last).to_contain_text("monkeypatch.setattr")
        expect(page.locator(".proof")).to_contain_text("without the patch, and passes with it")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_label("Reason").fill("the proof holds")
        page.get_by_label("Reason").press("Enter")
        assert demo.actions("shop", kind="pull_request")[0]["state"] == "waiting"
        page.get_by_role("button", name="Approve").click()
        expect(page.locator(".notice")).to_contain_text(re.compile("Approved|stored"))
        eventually(lambda: demo.actions("shop", kind="pull_request", state="ready"))
        page.reload()
        expect(page.get_by_role("region", name="Ledger")).to_contain_text("Approved by owner")

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert complaints == []
    assert all(url.startswith(demo.url) for url in asked)
    assert requests.get(demo.link, timeout=60).status_code == 401


def test_every_link_leads_to_a_page_and_report_text_stays_text(demo):
    results = [
        {"name": f"{MARKUP}::{n}{MARKUP}", "outcome": "failed", "message": MARKUP} for n in range(9)
    ]
    place = dict.fromkeys(("run_id", "commit", "branch", "job", "variant"), f'">{MARKUP}')
    demo.post("results", json.dumps({**place, "results": results}), repo="markup")
    demo.post("logs", f"error: {MARKUP}\nexit code 1".encode(), repo="markup", run_id="log only")
    demo.verdicts("markup")
    session, seen = signed_in(demo), {}
    queue = [f"/{page}?repo={repo}" for repo in ("markup", "shop", REPO) for page in ("", "search")]
    while queue:
        address = queue.pop(0)
        # Two of each sort of address are enough.
        sort = re.sub(r"[0-9a-f]{16}|(?<=id=)[^&]*|(?<=module=)[^&]*", "", address)
        if address in seen.setdefault(sort, []) or len(seen[sort]) == 2 or address.count("&") > 1:
            continue
        seen[sort].append(address)
        page = session.get(demo.url + address, allow_redirects=False)
        assert page.status_code == 200, address
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert not re.search("<img src=x|\u202e| style=", page.text), address
        queue += [unescape(each) for each in re.findall(r'<a [^>]*href="(/[^"]*)"', page.text)]
    assert len(seen) > 40
    assert (
        "&lt;img src=x onerror=alert(1)&gt;{{7*7}}" in session.get(f"{demo.url}/?repo=markup").text
    )


def test_a_form_needs_its_session_its_key_this_site_and_the_right_to_review(demo):
    demo.tokens.create("lee", ["review"], [REPO])
    demo.tokens.create("watcher", ["read"], [REPO])
    lee, watcher = signed_in(demo, "lee"), signed_in(demo, "watcher")
    test_id = id_of_test("tests.checkout.test_cart::test_coupon_stacking")
    keys = [form_key(each.get(demo.url)) for each in (lee, watcher)]

    def post(session, key, repo=REPO, **headers):
        form = {"key": key, "test_id": test_id, "action": "release"}
        url = f"{demo.url}/quarantine?repo={repo}"
        return session.post(url, form, headers=headers, allow_redirects=False)

    assert post(requests, keys[0]).headers["Location"] == "/sign-in"
    refused = [
        post(lee, ""),
        post(lee, keys[1]),
        post(lee, keys[0], **{"Sec-Fetch-Site": "same-site"}),
        post(lee, keys[0], Origin="http://elsewhere.test"),
        post(lee, keys[0], "shop"),
        post(watcher, keys[1]),
    ]
    assert [each.status_code for each in refused] == [403] * 6
    assert post(lee, keys[0], Origin=demo.url).headers["Location"].endswith("done=release")
    eventually(
        lambda: [
            each for each in demo.review("ledger", repo=REPO).json()["items"] if each["by"] == "lee"
        ]
    )
    assert lee.get(f"{demo.url}/?repo=shop").status_code == 404
    assert lee.get(f"{demo.url}/review/{demo.actions('shop')[0]['action_id']}").status_code == 404
    assert lee.get(f"{demo.url}/api/v1/token").status_code == 401


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/runs?repo=shop", "/runs?repo=shop"), ("//elsewhere", "/"), ("/\\elsewhere.test", "/")],
)
def test_signing_in_with_a_token_leads_back_only_to_this_site(demo, wanted, reached):
    form = {"token": demo.review_token, "next": wanted}
    answer = requests.post(f"{demo.url}/sign-in", form, allow_redirects=False, timeout=60)
    assert answer.headers["Location"] == reached
    assert re.search("HttpOnly.*SameSite=lax", answer.headers["Set-Cookie"])


def test_a_preview_of_a_link_neither_uses_it_up_nor_signs_in(demo):
    url, code = f"{demo.url}/sign-in", {"code": demo.tokens.link()}
    for _ in range(2):
        preview = requests.get(url, code, timeout=60)
        assert (preview.status_code, dict(preview.cookies)) == (200, {})
        assert preview.headers["Cache-Control"] == "no-store"

    def press(**headers):
        return requests.post(url, code, headers=headers, allow_redirects=False, timeout=60)

    assert press(Origin="http://elsewhere.test").status_code == 403
    assert [press().status_code, press().status_code] == [303, 401]


def test_with_no_results_every_page_says_what_to_do(demo):
    demo.tokens.create("newcomer", ["read"], ["not-yet"])
    session = signed_in(demo, "newcomer")
    for page in ("", "runs", "tests", "review", "server"):
        assert "flakeproof upload" in session.get(f"{demo.url}/{page}").text
