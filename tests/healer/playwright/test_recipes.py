import pytest

from flakeproof_healer.playwright.identity import Drift
from flakeproof_healer.playwright.recipes import (
    await_response,
    longer_timeout,
    stable_locator,
    statements_at,
    web_first,
)
from flakeproof_healer.playwright.results import Call, Offer, Request, Run
from flakeproof_healer.playwright.review import Known, read_patch
from tests.healer.playwright.samples import SPEC, project_of, spec


def place_of(source, part, path=SPEC):
    before = source[: source.rindex(part)]
    return path, before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1


def made_to_wait(folder, source, failing="expect(", reading_lines=()):
    with project_of(folder, {SPEC: source}) as project:
        [(file, statement)] = statements_at(project, [place_of(source, failing)], {})
        patches = list(web_first.patches(file, statement, reading_lines, 5000))
        for edits in patches:
            reading = read_patch(project, edits, Known(reading_lines=reading_lines))
            assert (reading.objections, reading.swaps) == ([], set())
    return patches[0][SPEC].decode() if patches else None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("expect(await row.textContent()).toEqual(n);", "await expect(row).toHaveText(n);"),
        (
            "expect((await row.textContent())?.trim()).toBe('a')",
            "await expect(row).toHaveText('a')",
        ),
        (
            "expect(await row.innerText(), 'why').toMatch(/a/);",
            "await expect(row, 'why').toHaveText(/a/, { useInnerText: true });",
        ),
        ("expect(await rows.count()).toBe(3);", "await expect(rows).toHaveCount(3);"),
        ("expect(await box.inputValue()).not.toBe('');", "await expect(box).not.toHaveValue('');"),
        (
            "expect(await page.isVisible('p')).toBeTruthy();",
            "await expect(page.locator('p')).toBeVisible();",
        ),
        ("expect(await row.isVisible()).toBe(false);", "await expect(row).toBeHidden();"),
        (
            "expect.soft(await box.isDisabled()).toBe(true);",
            "await expect.soft(box).toBeDisabled();",
        ),
        (
            "expect(await a.getAttribute('href')).toBe('/x');",
            "await expect(a).toHaveAttribute('href', '/x');",
        ),
        (
            "expect(await rows.allTextContents()).toEqual(['a']);",
            "await expect(rows).toHaveText(['a']);",
        ),
        ("expect(page.url()).toMatch(/done/);", "await expect(page).toHaveURL(/done/);"),
        (
            "expect(page.url()).toContain('/done');",
            "await expect.poll(() => page.url()).toContain('/done');",
        ),
        (
            "const n = await rows.count();\nexpect(n).toBeGreaterThan(2);",
            "await expect.poll(() => rows.count()).toBeGreaterThan(2);",
        ),
        (
            "const all = await page.$$('li');\nexpect(all.length).toBe(2);",
            "await expect.poll(async () => (await page.$$('li')).length).toBe(2);",
        ),
        (
            "await page.waitForTimeout(200); // Let it load.\n"
            "const t = await row.textContent();\nexpect(t).toBe('a');",
            "await expect(row).toHaveText('a');",
        ),
        (
            "await new Promise(r => setTimeout(r, 3000));\nexpect(await rows.count()).toBe(3);",
            "await expect(rows).toHaveCount(3, { timeout: 8000 });",
        ),
        (
            "const t = await row.textContent();\nconsole.log(t);\n"
            "expect(await rows.count()).toBe(1);",
            "const t = await row.textContent();\nconsole.log(t);\n"
            "await expect(rows).toHaveCount(1);",
        ),
        (
            "await page.waitForTimeout(200);\nexpect(await rows.count()).toBe(0);",
            "await page.waitForTimeout(200);\nawait expect(rows).toHaveCount(0);",
        ),
    ],
)
def test_a_one_shot_read_becomes_an_assertion_that_waits(tmp_path, old, new):
    assert made_to_wait(tmp_path, spec(old), "expect") == spec(new)


@pytest.mark.parametrize(
    "body",
    [
        "const was = await row.textContent();\nawait row.click();\nexpect(was).toBe('a');",
        "expect((await request.post('/pay')).status()).toBe(200);",
        "expect(await cart.total()).toBe(3);",
        "await expect(row).toHaveText('a');",
    ],
)
def test_what_would_mean_something_else_is_left_alone(tmp_path, body):
    assert made_to_wait(tmp_path, spec(body)) is None


def test_a_page_objects_getter_is_polled_and_line_ends_are_kept(tmp_path):
    old, new = (
        "expect(await cart.total()).toBe(3);",
        "await expect.poll(() => cart.total()).toBe(3);",
    )
    source = spec(f"await page.waitForTimeout(9);\n{old}").replace("\n", "\r\n")
    assert made_to_wait(tmp_path, source, reading_lines={(SPEC, 5)}) == spec(new).replace(
        "\n", "\r\n"
    )


def test_a_variable_may_have_the_name_of_its_getter(tmp_path):
    source = spec("const total = await cart.total();\nexpect(total).toBe(3);")
    polled = spec("await expect.poll(() => cart.total()).toBe(3);")
    assert made_to_wait(tmp_path, source, reading_lines={(SPEC, 4)}) == polled


def test_a_sleep_before_an_action_waits_for_the_response(tmp_path):
    source = spec("await save.click();\nawait page.waitForTimeout(300);\nawait page.reload();")
    calls = [
        Call(method="click", kind="input", requests=[Request(method="PUT", path="/it's")]),
        Call(method="waitForTimeout", kind="sleep", at=[place_of(source, "waitFor")]),
    ]
    with project_of(tmp_path, {SPEC: source}) as project:
        [edits] = await_response.patches(project, Run(calls=calls), {})
        assert read_patch(project, edits, Known()).objections == []
        then_read = Run(calls=[*calls, Call(method="count", kind="look")])
        assert list(await_response.patches(project, then_read, {})) == []
    assert edits[SPEC].decode() == spec(
        "const responded = page.waitForResponse(\n"
        "  (r) => new URL(r.url()).pathname === '/it\\'s' && r.request().method() === 'PUT',\n"
        ");\nawait save.click();\nawait responded;\nawait page.reload();"
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("await row.click({ timeout: 500 });", "await row.click({ timeout: 10000 });"),
        ("await expect(row).toBeVisible();", "await expect(row).toBeVisible({ timeout: 10000 });"),
        (
            "await expect(row).toHaveText('a');",
            "await expect(row).toHaveText('a', { timeout: 10000 });",
        ),
    ],
)
def test_a_longer_timeout_only_mitigates(tmp_path, old, new):
    with project_of(tmp_path, {SPEC: spec(old)}) as project:
        [(file, statement)] = statements_at(project, [place_of(spec(old), "row")], {})
        [edits] = longer_timeout.patches(file, statement, 500)
        assert [each.only_hides for each in read_patch(project, edits, Known()).objections] == [
            True
        ]
    assert edits[SPEC].decode() == spec(new)


ROLE = "getByRole('button', { name: 'It\\'s ok', exact: true })"


@pytest.mark.parametrize(
    ("old", "selector", "new"),
    [
        ("await page.locator('#b-1f').click();", "#b-1f", f"await page.{ROLE}.click();"),
        (
            "await page.click('#b-1f', { delay: 1 });",
            "#b-1f",
            f"await page.{ROLE}.click({{ delay: 1 }});",
        ),
        ("await page.locator('p').nth(2).click();", "p >> nth=2", f"await page.{ROLE}.click();"),
        (
            "const id = '#b-1f';\nconst ok = page.locator(id);\nawait ok.click();",
            "#b-1f",
            f"const id = '#b-1f';\nconst ok = page.{ROLE};\nawait ok.click();",
        ),
        (
            "await page.frameLocator('#f').locator('#b-1f').click();",
            "#f >> internal:control=enter-frame >> #b-1f",
            f"await page.frameLocator('#f').{ROLE}.click();",
        ),
    ],
)
def test_an_unstable_selector_is_replaced_where_it_is_written(tmp_path, old, selector, new):
    other = "test('other', async ({ page }) => { await page.locator('#b-1f').hover(); });"
    call = Call(
        method="click", kind="input", selector=selector, at=[place_of(spec(old, other), "click")]
    )
    drift = Drift(call, [Offer(steps=[("getByRole", "button", "It's ok")], selector="")])
    with project_of(tmp_path, {SPEC: spec(old, other)}) as project:
        [edits] = stable_locator.patches(project, SPEC, drift, {})
        reading = read_patch(project, edits, Known())
    assert edits[SPEC].decode() == spec(new, other)
    assert (reading.objections, len(reading.swaps)) == ([], 1)
