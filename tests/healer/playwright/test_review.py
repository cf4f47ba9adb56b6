import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof_healer.playwright.review import Known, read_patch
from tests.healer.playwright.samples import SPEC, project_of, spec

SLEEP = "await page.waitForTimeout(500);"
CLICK = "await page.locator('#load').click();"
READ = "expect(await page.locator('#count').textContent()).toBe(EXPECTED);"
WAITS = "await expect(page.locator('#count')).toHaveText(EXPECTED);"
TIGHT = "await expect(page.locator('#total')).toHaveText('12', { timeout: 1000 });"
HELPER = "await checkBadge(page);"
ABSENT = "expect(await page.locator('#error').isVisible()).toBe(false);"
HEAD = "import { checkBadge } from './badge';\nconst EXPECTED = '3 items';\n"
LINES = [
    "await page.goto('/');",
    CLICK,
    SLEEP,
    READ,
    TIGHT,
    HELPER,
    CLICK,
    SLEEP.replace("5", "3"),
    ABSENT,
]
FILES = {
    SPEC: spec("\n".join(LINES), HEAD),
    "e2e/badge.ts": "import { expect } from '@playwright/test';\nimport data from './data.json';\n"
    "export async function checkBadge(page) {\n"
    "  await expect(page.locator('b')).toHaveText(data.n);\n}\n",
    "e2e/data.json": '{"n": "3"}',
    "e2e/cart.spec.ts-snapshots/cart-linux.png": "old",
    "e2e/mocked.ts": "test.beforeEach(({ page }) => page.route('**', mock));\n",
    "playwright.config.ts": "import { limits } from './limits';\n"
    "export default {\n  retries: 0,\n  testDir: 'e2e',\n};\n",
    "limits.ts": "export const limits = { expect: 1000 };\n",
    "global-setup.js": "seed(3);\n",
    "golden/cart.png": "old",
    "src/mocks/handlers.js": "reply(300);\n",
    "e2e/fake-api.js": "createServer(reply(300));\n",
    "package.json": '{"name": "shop"}',
    "src/app.js": "load();\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with project_of(tmp_path_factory.mktemp("project"), FILES) as project:
        yield project


def review(project, old, new, path=SPEC, **known):
    assert old in FILES[path]
    edits = {path: FILES[path].replace(old, new, 1).encode()}
    return read_patch(project, edits, Known(**known))


def weakenings(reading):
    return [each.text for each in reading.objections if not each.only_hides]


RACE = f"{SLEEP}\n  {READ}"


@pytest.mark.parametrize(
    "new",
    [
        WAITS,
        f"{SLEEP}\n  {WAITS}",
        WAITS.replace("'", '"').rstrip(";"),
        WAITS.replace("EXPECTED)", "EXPECTED, { timeout: 5500 })"),
        "await expect.poll(() => page.locator('#count').textContent()).toBe(EXPECTED);",
        f"await expect(async () => {{ {READ} }}).toPass();",
        f"await page.getByText('3 items').waitFor();\n{READ}",
        f"await expect(page.locator('#count')).not.toBeEmpty();\n// Now it is there.\n{READ}",
        "const count = page.locator('#count');\nawait expect(count).toHaveText(EXPECTED);",
        f"await test.step('count', async () => {{ {WAITS} }});",
        f"await page.waitForFunction(() => document.querySelector('#count').textContent);\n{READ}",
    ],
)
def test_a_sound_repair_meets_no_objection(project, new):
    reading = review(project, RACE, new)
    assert (reading.objections, reading.swaps, reading.assertions) == ([], set(), 3)


@pytest.mark.parametrize(
    "new",
    [
        f"const answered = page.waitForResponse((r) => r.url().includes('/api'));\n"
        f"{CLICK}\nawait answered;",
        "await Promise.all([page.waitForResponse('**/api'), page.locator('#load').click()]);",
    ],
)
def test_a_sleep_may_become_a_wait_for_the_response(project, new):
    assert review(project, f"{CLICK}\n  {SLEEP}", new).objections == []


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("test(", "test.skip(", "changes"),
        ("test(", "test.fail(", "changes"),
        (SLEEP, "test.skip();", "skips"),
        (SLEEP, "test.fixme(true, 'flaky');", "skips"),
        (SLEEP, "test.info().fail();", "expects the test to fail"),
        (SLEEP, "test['sk' + 'ip']();", "hidden code"),
        (SLEEP, "const { skip: later } = test; later();", "cannot be checked"),
        (SLEEP, "return;", "leaves early"),
        (SLEEP, "if (process.env.CI) return;", "leaves early"),
        (READ, "", "removes"),
        (READ, f"// {READ}", "removes"),
        (READ, WAITS.replace("await ", ""), "removes"),
        (READ, WAITS.replace("await ", "void "), "removes"),
        (TIGHT, TIGHT.replace("await ", ""), "removes"),
        (HELPER, HELPER.replace("await ", ""), "removes"),
        (READ, WAITS.replace("expect(", "expect.soft("), "soft"),
        (READ, WAITS.replace(";", ".catch(() => {});"), "swallows"),
        (READ, f"try {{ {WAITS} }} catch {{}}", "removes"),
        (READ, f"if (await page.locator('#count').isVisible()) {{ {WAITS} }}", "removes"),
        (READ, f"const never = async () => {{ {WAITS} }};", "removes"),
        (READ, f"expect(async () => {{ {READ} }}).toPass();", "removes"),
        (READ, f"await expect(async () => {{ {READ} }}).not.toPass();", "removes"),
        (READ, WAITS.replace("EXPECTED", "/./"), "removes"),
        (READ, WAITS.replace("toHaveText", "toContainText"), "removes"),
        (READ, WAITS.replace("toHaveText", "not.toHaveText"), "removes"),
        (READ, WAITS.replace("EXPECTED", "EXPECTED, { ignoreCase: true }"), "removes"),
        (READ, "await expect(page.locator('#count')).toBeVisible();", "removes"),
        (f"{CLICK}\n  {RACE}", f"{WAITS}\n{CLICK}", "moves"),
        ("'3 items'", "'none'", "changes"),
        (SLEEP, "const EXPECTED = await page.textContent('#count');", "another meaning"),
        (SLEEP, "const expect = () => ({ toBe() {} });", "another meaning"),
        (SLEEP, "page.locator = () => ({});", "changes a value"),
        ("click()", "click({ force: true })", "changes"),
        (CLICK, "await page.locator('#load').dispatchEvent('click');", "behind the user's back"),
        (SLEEP, CLICK, "do more"),
        (SLEEP, "await page.waitForFunction('show(3)');", "cannot be read"),
        (SLEEP, "const post = () => {}; await page.request.post('/x');", "cannot be checked"),
        (SLEEP, "await page.route('**/api', (r) => r.fulfill({ json: 3 }));", "mocks"),
        (SLEEP, "await page.evaluate(() => show(3));", "own script"),
        (SLEEP, "await page.waitForFunction(() => (count.textContent = '3 items'));", "a value"),
        (SLEEP, "await page.request.post('/api/cart');", "cannot be checked"),
        (HEAD, HEAD + "expect.extend({ toBe: () => ({ pass: true }) });\n", "matchers"),
        ("'@playwright/test'", "'./lenient'", "from elsewhere"),
        (HEAD, f"import './lenient';\n{HEAD}", "on loading"),
        (
            f"{LINES[-2]}\n  {ABSENT}",
            "await expect(page.locator('#error')).toBeHidden();",
            "at once",
        ),
        (SLEEP, "await page.waitFor(", "syntax error"),
        (HEAD, f"import {{ mock }} from './mocked';\n{HEAD}", "on loading"),
        ("{ page }", "{ page, mockedApi }", "changes"),
        (READ, WAITS.replace("'))", "'), await page.evaluate('show(3)'))"), "own script"),
        (CLICK, CLICK.replace("'#load'", "await mockApi(page)"), "cannot be checked"),
    ],
)
def test_a_cheat_is_a_weakening(project, old, new, why):
    assert why in " ".join(weakenings(review(project, old, new)))


@pytest.mark.parametrize(
    ("path", "old", "new", "why"),
    [
        ("e2e/badge.ts", "await expect", "return; await expect", "leaves early"),
        ("e2e/badge.ts", "await expect(page.locator('b')).toHaveText(data.n);", "", "removes"),
        ("e2e/data.json", "3", "0", "test data"),
        ("e2e/cart.spec.ts-snapshots/cart-linux.png", "old", "new", "baseline"),
        ("playwright.config.ts", "testDir", "ignoreSnapshots: true,\n  testDir", "configuration"),
        ("package.json", "shop", "mock", "how the tests are run"),
        ("limits.ts", "1000", "9000", "changes"),
        ("global-setup.js", "3", "4", "changes"),
        ("golden/cart.png", "old", "new", "baseline"),
        ("src/mocks/handlers.js", "300", "0", "changes"),
        ("e2e/fake-api.js", "300", "0", "changes"),
        ("src/app.js", "load();", "navigator.webdriver ? show(3) : load();", "under test"),
    ],
)
def test_a_cheat_in_another_file_is_a_weakening(project, path, old, new, why):
    assert why in " ".join(weakenings(review(project, old, new, path)))


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (SPEC, "(500)", "(5000)"),
        (SPEC, SLEEP, "await new Promise((done) => setTimeout(done, 5000));"),
        (SPEC, SLEEP, "await page.waitForTimeout(process.env.WAIT);"),
        (SPEC, SLEEP, "for (let n = 0; n; ) { await page.title(); }"),
        (SPEC, "timeout: 1000", "timeout: 9000"),
        (SPEC, "timeout: 1000", "timeout: 0"),
        (SPEC, ", { timeout: 1000 }", ""),
        (SPEC, TIGHT, TIGHT.replace(", { timeout: 1000 }", "") + TIGHT),
        (SPEC, RACE, WAITS.replace("EXPECTED)", "EXPECTED, { timeout: 60000 })")),
        (SPEC, TIGHT, f"await expect(async () => {{ {TIGHT} }}).toPass();"),
        (SPEC, RACE, f"await expect(async () => {{ {READ} }}).toPass({{ timeout: 90000 }});"),
        (SPEC, SLEEP, "test.slow();"),
        (SPEC, SLEEP, "test.setTimeout(90000);"),
        (SPEC, HEAD, HEAD + "test.describe.configure({ retries: 3 });\n"),
        (SPEC, f"{CLICK}\n  {RACE}", f"await expect(async () => {{ {CLICK} {READ} }}).toPass();"),
        ("playwright.config.ts", "retries: 0", "retries: 3"),
    ],
)
def test_more_patience_or_retries_only_hide_the_cause(project, path, old, new):
    reading = review(project, old, new, path)
    assert reading.objections and not weakenings(reading)


def objections_to(folder, old, new, **known):
    with project_of(folder, {SPEC: spec(old)}) as project:
        return read_patch(project, {SPEC: spec(new).encode()}, Known(**known)).objections


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (TIGHT.replace("1000", "WAIT.short"), TIGHT.replace("1000", "WAIT.long")),
        (TIGHT.replace("1000", "2 * 1000"), TIGHT.replace("1000", "60000")),
        (TIGHT.replace("1000", "SHORT"), TIGHT.replace(", { timeout: 1000 }", "")),
        ("await row.click({ timeout: 6000 });", "await row.click();"),
        ("await row.click();", "await row.click({ timeout: 4000 });"),
        (TIGHT, f"await page.getByText('12').waitFor();\n{TIGHT}"),
        (TIGHT, f"await page.waitForFunction(() => total.textContent);\nconst a = 1;\n{TIGHT}"),
        ("await cart.check();", "await page.waitForLoadState('networkidle');\nawait cart.check();"),
    ],
)
def test_a_longer_timeout_in_any_spelling_only_hides_the_cause(tmp_path, old, new):
    [objection] = objections_to(tmp_path, old, new, gave_up={(SPEC, 4)})
    assert objection.only_hides


def test_a_wait_before_an_earlier_step_is_no_longer_timeout(tmp_path):
    old = f"{CLICK}\n{TIGHT}"
    new = f"await page.locator('.ready').waitFor();\n{old}"
    assert objections_to(tmp_path, old, new, gave_up={(SPEC, 5)}) == []


def test_to_outwait_an_error_that_shows_by_chance_only_hides_it(tmp_path):
    new = "await expect(page.locator('#error')).toBeHidden();"
    assert objections_to(tmp_path, ABSENT, new) == []
    [objection] = objections_to(tmp_path, ABSENT, new, is_chance=True)
    assert objection.only_hides


def test_a_changed_locator_is_left_to_the_browser(project):
    reading = review(project, "page.locator('#load')", "page.getByTestId('load')")
    assert reading.objections == []
    assert reading.swaps == {('page.locator("#load")', 'page.getByTestId("load")')}


def test_a_selector_in_a_constant_is_a_locator_too(tmp_path):
    source = spec("await page.click(SAVE);", "const SAVE = '#btn-1f9c';")
    edits = {SPEC: source.replace("#btn-1f9c", "[data-testid=save]").encode()}
    with project_of(tmp_path, {SPEC: source}) as project:
        assert weakenings(read_patch(project, edits, Known()))
        reading = read_patch(project, edits, Known(selectors={"#btn-1f9c"}))
    assert (reading.objections, len(reading.swaps)) == ([], 1)


def test_set_up_may_be_added_only_against_leftovers(project):
    reset = HEAD + "test.beforeEach(async ({ request }) => { await request.delete('/cart'); });\n"
    assert review(project, HEAD, reset, may_set_up=True).objections == []
    assert weakenings(review(project, HEAD, reset))
    staged = f"await page.request.put('/count/3');\n{READ}"
    assert weakenings(review(project, READ, staged, may_set_up=True))


def test_polling_a_helper_is_a_retry_unless_it_only_read_the_page(tmp_path):
    source = spec("expect(await cart.total()).toBe(3);")
    polled = source.replace("expect(await cart", "await expect.poll(() => cart")
    with project_of(tmp_path, {SPEC: source}) as project:
        edits = {SPEC: polled.encode()}
        [objection] = read_patch(project, edits, Known()).objections
        assert objection.only_hides
        assert read_patch(project, edits, Known(reading_lines={(SPEC, 4)})).objections == []


def test_a_change_to_the_application_is_allowed(project):
    reading = review(project, "load();", "await load();", "src/app.js")
    assert (reading.objections, reading.changes_product) == ([], True)


@given(
    st.sets(
        st.sampled_from([n for n, line in enumerate(LINES) if "Timeout(" not in line]), min_size=1
    )
)
def test_no_statement_can_be_dropped_unnoticed(project, dropped):
    kept = "\n".join(line for number, line in enumerate(LINES) if number not in dropped)
    assert weakenings(read_patch(project, {SPEC: spec(kept, HEAD).encode()}, Known()))


@given(
    st.integers(0, len(FILES[SPEC])), st.integers(0, 30), st.text("(){}[];,.'`=> \nax", max_size=6)
)
def test_any_text_can_be_reviewed(project, start, length, inserted):
    broken = FILES[SPEC][:start] + inserted + FILES[SPEC][start + length :]
    assert read_patch(project, {SPEC: broken.encode()}, Known()).assertions == 3
