// Asks the browser which other locators name the very node that a selector does.
const { setTimeout: sleep } = require('timers/promises');
const { plan } = require('./plan.cjs');

const INTO_FRAME = ' >> internal:control=enter-frame >> ';
const READ = /^(is|inner|count|textContent|inputValue|getAttribute|\$+eval)/;

// In the page. The role and name are guesses, which Playwright's own engines then check.
function facts(node, testIdAttribute) {
  const tidy = text => (text || '').replace(/\s+/g, ' ').trim().slice(0, 200);
  const tag = node.localName;
  const inputs = { checkbox: 'checkbox', radio: 'radio', submit: 'button', button: 'button', search: 'searchbox', number: 'spinbutton' };
  const tags = { a: 'link', button: 'button', select: 'combobox', textarea: 'textbox', output: 'status', img: 'img', li: 'listitem', td: 'cell', dialog: 'dialog', table: 'table', ul: 'list', nav: 'navigation' };
  const role = node.getAttribute('role') || (tag === 'input' ? inputs[node.type] || 'textbox' : /^h\d$/.test(tag) ? 'heading' : tags[tag]);
  const labelledBy = node.ownerDocument.getElementById(node.getAttribute('aria-labelledby'));
  const label = tidy(labelledBy?.textContent || node.getAttribute('aria-label') || node.labels?.[0]?.textContent);
  const shape = [];
  for (let each = node; each; each = each.parentElement) shape.push(each.localName);
  return {
    tag, role, label, shape: shape.join(' '),
    text: tidy(node.textContent),
    name: label || tidy(node.textContent || node.alt || node.placeholder || (role === 'button' ? node.value : '')),
    test_id: node.getAttribute(testIdAttribute) || '',
    within: node.parentElement?.closest(`[${testIdAttribute}]`)?.getAttribute(testIdAttribute) || '',
  };
}

function countTags() {
  const counts = {};
  for (const { localName } of document.querySelectorAll('*')) counts[localName] = (counts[localName] || 0) + 1;
  return counts;
}

function offers(frame, { tag, text, test_id, role, name, label, within }) {
  const own = [
    test_id && [['getByTestId', test_id]],
    role && name && [['getByRole', role, name]],
    label && [['getByLabel', label]],
    role && [['getByRole', role]],
  ].filter(Boolean);
  const scoped = within ? own.map(steps => [['getByTestId', within], ...steps]) : [];
  const weaker = [
    within && !role && [['getByTestId', within], ['locator', tag]],
    text && !role && [['getByText', text]],
  ].filter(Boolean);
  const step = (from, [method, value, name]) =>
    from[method](value, ...(name || /Label|Text/.test(method) ? [{ name, exact: true }] : []));
  return [...own, ...scoped, ...weaker].map(steps => ({ steps, selector: steps.reduce(step, frame)._selector }));
}

async function describe(frame, selector, wait) {
  const all = each => describe.query.call(frame, each).catch(() => []);
  let nodes = await all(selector);
  for (const end = Date.now() + wait; !nodes.length && Date.now() < end;) {
    await sleep(50);
    nodes = await all(selector);
  }
  try {
    const prefix = selector.includes(INTO_FRAME) ? selector.slice(0, selector.lastIndexOf(INTO_FRAME)) + INTO_FRAME : '';
    const attribute = /\[([^=]+)=/.exec(frame.getByTestId('x')._selector)[1];
    const own = nodes.length === 1 ? await nodes[0].evaluate(facts, attribute) : undefined;
    const offered = own ? offers(frame, own).map(each => ({ ...each, selector: prefix + each.selector })) : [];
    const rivals = {};
    for (const rival of new Set([...plan.rivals, ...offered.map(each => each.selector)])) {
      const theirs = await all(rival);
      const isSame = nodes.length > 0 && theirs.length === nodes.length &&
        await nodes[0].evaluate((_, [a, b]) => a.every((node, index) => node === b[index]), [nodes, theirs]).catch(() => false);
      rivals[rival] = { same: isSame, count: theirs.length, facts: theirs.length === 1 ? await theirs[0].evaluate(facts, attribute) : undefined };
    }
    return { count: nodes.length, facts: own, offers: offered, rivals, tags: await frame.evaluate(countTags) };
  } catch {
    return undefined; // The page went away.
  }
}

// Whether a step that failed would have worked, or a read have seen another value, a little later.
async function holdsLater(call, result, frame, again) {
  if (call.method === '_expect')
    return call.failed && (await again(plan.linger).catch(() => result)).matches !== result.matches;
  const isRead = READ.test(call.method) && call.at.some(([file, line]) => plan.reads.includes(`${file}:${line}`));
  if (!isRead && !(call.failed && !call.element?.count)) return false;
  const hasChanged = isRead
    ? async () => JSON.stringify(await again(100)) !== JSON.stringify(result)
    : async () => (await describe.query.call(frame, call.selector)).length > 0;
  for (const end = Date.now() + plan.linger; Date.now() < end; await sleep(100))
    if (await hasChanged().catch(() => false)) return true;
  return false;
}

async function postMortem(frame, selector) {
  const found = (await describe.query.call(frame, selector)).length;
  const names = () => [...new Set([...document.querySelectorAll('*')].flatMap(each => [each.getAttribute('id') || '', ...each.classList]))];
  return { found, names: found ? [] : (await frame.evaluate(names)).slice(0, 5000) };
}

module.exports = { describe, holdsLater, postMortem };
