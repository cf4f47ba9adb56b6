// Preloaded into every Node process of a run. FLAKEPROOF_PLAN says what to provoke, as JSON:
// {"responses": ms}, {"timers": ms}, {"throttle": rate}, {"seed": number}, {"pause": ms}.
const { createRequire } = require('module');
const { setTimeout: sleep } = require('timers/promises');
const { isMainThread } = require('worker_threads');
const { plan, tell } = require('./plan.cjs');

const entry = process.argv[1] || '';
const isWorker = /playwright.*\/lib\/(common\/process|worker\/workerProcessEntry)\.js$/.test(entry);
const isRunner = /node_modules\/(@playwright\/test\/cli\.js|playwright\/cli\.js|\.bin\/playwright)$/.test(entry);

function load(name) {
  const own = createRequire(require('fs').realpathSync(entry));
  return (isRunner ? createRequire(own.resolve('playwright/package.json')) : own)(name);
}

// Also runs in pages. The salt keeps two workers, or two loads, from drawing the same "unique" name.
function watchRandom(seed, salt, drew, isExempt) {
  const random = Math.random;
  let state;
  Math.random = () => {
    if (isExempt?.()) return random();
    if (state === undefined) {
      drew();
      state = [...`${seed} ${salt()}`].reduce((sum, c) => Math.imul(sum ^ c.charCodeAt(0), 16777619), 7);
    }
    if (seed === undefined) return random();
    let mixed = state = (state + 0x9e3779b9) | 0;
    for (const factor of [0x85ebca6b, 0xc2b2ae35]) mixed = Math.imul(mixed ^ (mixed >>> 15), factor);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
}

// In pages: no timer fires until this long after the load or the last input. Their order stays.
function holdTimers(late, saw) {
  const set = window.setTimeout;
  let since = 0;
  const types = ['load', 'click', 'input', 'keydown', 'submit'];
  for (const type of types) addEventListener(type, () => (since = performance.now()), true);
  window.setTimeout = (action, delay, ...rest) => {
    if (!(delay >= 10)) return set(action, delay, ...rest);
    saw();
    if (types.includes(window.event?.type)) since = performance.now(); // setContent drops listeners.
    const left = document.readyState === 'complete' ? since + late - performance.now() : late;
    return set(action, Math.max(delay, left + delay / 100), ...rest);
  };
}

const pageScript = `{
  const told = new Set();
  const tell = sign => told.has(sign) || (told.add(sign), window.__flakeproof?.(sign).catch(() => {}));
  const salt = () => [location.pathname, history.length, performance.navigation.type];
  (${watchRandom})(${plan.seed}, salt, () => tell('random'));
  (${holdTimers})(${plan.timers || 0}, () => tell('timer'));
}`;

const isData = request => ['fetch', 'xhr'].includes(request.resourceType());
const held = new WeakSet();

// Of a context or a page. The newest route is asked first, so ours follows each of the test's mocks.
async function intercept(owner, calls) {
  if (!plan.responses && plan.fault !== 'responses') return;
  const hold = async (route, request) => {
    if (!isData(request) || held.has(request)) return route.fallback();
    if (!plan.responses) return calls.actions < plan.after ? route.fallback() : route.fulfill({ status: 500 });
    held.add(request);
    // From the last action, so that a chain of requests is late once, not once for each.
    await sleep(Math.max(100, Math.min(calls.actedAt, Date.now()) + plan.responses - Date.now()));
    await route.fallback();
  };
  const route = owner.route.bind(owner);
  const add = () => route(() => true, (...given) => hold(...given).catch(() => {}));
  owner.route = (...given) => Promise.all([route(...given), add()]).then(([result]) => result);
  if (owner.newPage) await add();
}

async function provoke(context, info, calls) {
  if (plan.patience && !info().project.use.actionTimeout) {
    context.setDefaultNavigationTimeout(info().project.use.navigationTimeout || 0);
    context.setDefaultTimeout(plan.patience);
  }
  await context.exposeFunction('__flakeproof', sign => tell({ sign: String(sign) }));
  await context.addInitScript(pageScript);
  context.on('request', request => isData(request) && calls.requested(request));
  await intercept(context, calls);
  const newPage = context.newPage.bind(context);
  context.newPage = async () => {
    const page = await newPage();
    calls.watch(page);
    await intercept(page, calls);
    if (plan.throttle && context.browser().browserType().name() === 'chromium') {
      if (info().timeout) info().setTimeout(Math.min(info().timeout * plan.throttle, 600000));
      const session = await context.newCDPSession(page);
      await session.send('Emulation.setCPUThrottlingRate', { rate: plan.throttle });
    }
    return page;
  };
}

// Falls back on the machine's Chromium. Without `events`, a person is reproducing the failure.
function hookLaunch(prepare) {
  const type = Object.getPrototypeOf(load('playwright-core').chromium);
  const { launch } = type;
  type.launch = async function (given) {
    const options = plan.events ? { ...given, headless: true } : given;
    const browser = await launch.call(this, options).catch(error => {
      const isMissing = /executable doesn't exist|distribution '.*' is not found/i.test(error.message);
      if (!isMissing || this.name() !== 'chromium' || !plan.chromium) throw error;
      return launch.call(this, { ...options, channel: undefined, executablePath: plan.chromium });
    });
    prepare?.(browser);
    return browser;
  };
}

function hookWorker() {
  const info = () => load('../index.js').test.info();
  const calls = require('./calls.cjs')(info);
  hookLaunch(browser => {
    const newContext = browser.newContext.bind(browser);
    browser.newContext = async settings => {
      // A video needs Playwright's ffmpeg, which may not be here.
      const context = await newContext({ ...settings, recordVideo: undefined });
      if (!plan.test || plan.test[0] === info().project.name) await provoke(context, info, calls);
      return context;
    };
  });
}

// Whether it called Math.random. Its own draws come at any time, and would shift the test's.
function isPlaywright() {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 3;
  const caller = new Error().stack.split('\n')[3];
  Error.stackTraceLimit = limit;
  return /node_modules\/playwright/.test(caller);
}

if (isMainThread && isRunner) {
  if (!plan.list) hookLaunch(); // A global set-up may sign in with a browser.
} else if (isMainThread && !/\/np[mx](-cli\.js)?$/.test(entry)) {
  if (isWorker) hookWorker();
  watchRandom(plan.seed, () => process.env.TEST_WORKER_INDEX, () => tell({ sign: 'random' }), isWorker ? isPlaywright : undefined);
}
