// Tells each call that the test makes to a page.
const { setTimeout: sleep } = require('timers/promises');
const { plan, tell, places } = require('./plan.cjs');
const { describe, holdsLater, postMortem } = require('./elements.cjs');

const INPUTS = ['click', 'dblclick', 'tap', 'fill', 'type', 'press', 'check', 'uncheck', 'hover',
  'selectOption', 'setInputFiles', 'dragAndDrop', 'dispatchEvent', 'focus'];
const LOOKS = ['textContent', 'innerText', 'innerHTML', 'inputValue', 'getAttribute', 'isVisible',
  'isHidden', 'isEnabled', 'isDisabled', 'isChecked', 'isEditable', 'waitForSelector', '$', '$$',
  '$eval', '$$eval'];

module.exports = info => {
  const state = { actedAt: Infinity, actions: 0, inputs: 0, hasPaused: false, isWatching: false };
  const isTarget = () => {
    try {
      const path = [info().project.name, ...info().titlePath.filter(Boolean)];
      return !plan.test || path.join() === plan.test.join();
    } catch {
      return false; // No test is running.
    }
  };

  function wrap(prototype, method, kind, locate) {
    const original = prototype[method];
    prototype[method] = async function (...args) {
      const [frame, selector] = locate(this, args);
      const at = places(new Error().stack);
      if (isTarget()) return watched(this, args, frame, selector, at);
      return original.apply(this, args);
    };

    async function watched(self, args, frame, selector, at) {
      const options = args.findLast(each => each?.constructor === Object) ?? {};
      const call = { method, kind, selector, at, timeout: options.timeout, repeat: info().repeatEachIndex };
      const again = timeout => original.apply(self, args.map(each => (each === options ? { ...each, timeout } : each)));
      const isAction = kind === 'input' || kind === 'load';
      if (kind === 'sleep') call.timeout = args[0];
      if (method === '_expect') {
        const { expectedText, expectedNumber, expectedValue, expressionArg, isNot } = options;
        call.claim = JSON.stringify([args[0], !!isNot, expressionArg, expectedText, expectedNumber, expectedValue]);
      }
      if (kind === 'input' && state.inputs++ === plan.fault) return undefined;
      // Before the action, which may remove the element. Waiting for it must not hide a race.
      const wait = plan.linger ? Math.min(2000, (options.timeout || Infinity) / 10) : plan.patience;
      if (kind === 'input' && selector && plan.rivals) call.element = await describe(frame, selector, wait);
      if (isAction) {
        state.actedAt = Infinity;
        state.actions++;
        // Time that flakeproof takes from the test is given back.
        const held = Math.max(plan.responses || 0, plan.timers || 0) + (plan.pause || 0);
        if (held && info().timeout) info().setTimeout(info().timeout + held);
      }
      if (plan.pause && kind === 'look' && !/^(_expect|waitFor)/.test(method) && !state.hasPaused) await sleep(plan.pause);
      state.hasPaused = kind === 'look';
      const started = Date.now();
      let result;
      try {
        // A wait for something to go is left whole: an error that fades would let it pass.
        const isAbsence = options.isNot || /hidden|detached|empty/.test(args[0]) || options.expectedNumber === 0;
        const isBrief = method === '_expect' && plan.fault !== undefined && !isAbsence;
        result = await (isBrief ? again(Math.min(options.timeout, plan.patience)) : original.apply(self, args));
        call.failed = method === '_expect' && result.matches === !!options.isNot;
        return result;
      } catch (error) {
        call.failed = true;
        throw error;
      } finally {
        call.ms = Date.now() - started;
        call.expect_timeout = info()._projectInternal?.expect?.timeout;
        if (isAction) state.actedAt = Date.now();
        if (selector && call.failed) Object.assign(call, await postMortem(frame, selector).catch(() => {}));
        if (plan.rivals && selector && (call.failed || kind === 'look')) {
          call.element = await describe(frame, selector, 0);
          if (plan.linger) call.late = await holdsLater(call, result, frame, again);
        }
        tell({ call });
      }
    }
  }

  state.watch = page => {
    if (state.isWatching) return;
    state.isWatching = true;
    const [frame, locator] = [page.mainFrame(), page.locator('html')].map(Object.getPrototypeOf);
    describe.query = frame.$$;
    for (const name of INPUTS) wrap(frame, name, 'input', (self, args) => [self, args[0]]);
    for (const name of LOOKS) wrap(frame, name, 'look', (self, args) => [self, args[0]]);
    for (const name of ['_expect', 'count', 'waitFor']) wrap(locator, name, 'look', self => [self._frame, self._selector]);
    for (const name of ['press', 'type']) wrap(Object.getPrototypeOf(page.keyboard), name, 'input', () => []);
    wrap(Object.getPrototypeOf(page.mouse), 'click', 'input', () => []);
    wrap(frame, 'goto', 'load', self => [self]);
    wrap(frame, 'waitForTimeout', 'sleep', self => [self]);
    for (const name of ['reload', 'goBack', 'goForward']) wrap(Object.getPrototypeOf(page), name, 'load', () => []);
  };
  state.requested = request => {
    if (isTarget()) tell({ request: { method: request.method(), path: new URL(request.url()).pathname } });
  };
  return state;
};
