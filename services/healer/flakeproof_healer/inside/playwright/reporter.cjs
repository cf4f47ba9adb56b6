// Tells the tests, each one's first result, and the assertions that held.
const fs = require('fs');
const path = require('path');
const { plan, tell, relative, places } = require('./plan.cjs');

const titlePath = test => {
  const [, project, ...rest] = test.titlePath();
  return [project, ...rest.filter(Boolean)];
};

// The first test of the serial group that holds this one.
function serialHead(test) {
  let group;
  for (let suite = test.parent; suite; suite = suite.parent)
    if (suite._parallelMode === 'serial') group = suite;
  return group && titlePath(group.allTests()[0]);
}

module.exports = class {
  onBegin(config, suite) {
    for (const test of plan.list ? suite.allTests() : []) {
      const { use } = test.parent.project();
      tell({ listed: {
        path: titlePath(test),
        file: relative(path.resolve(config.rootDir, test.titlePath()[2])),
        line: test.location.line,
        browser: use.browserName || use.defaultBrowserType || 'chromium',
        serial: serialHead(test),
      } });
    }
  }

  onStepEnd(test, result, { category, location, error }) {
    if (category === 'expect' && location && !error && !result.retry)
      tell({ held: { path: titlePath(test), at: [relative(location.file), location.line, location.column] } });
  }

  onTestEnd(test, { status, retry, errors, attachments }) {
    if (retry) return;
    const isJudged = test.expectedStatus === 'passed' && status !== 'skipped';
    const images = attachments.filter(each => each.path && /-(expected|actual)\.(png|jpe?g|webp)$/.test(each.name));
    tell({ ended: {
      path: titlePath(test),
      outcome: !isJudged ? 'skipped' : status === 'passed' ? 'passed' : 'failed',
      message: errors.map(error => error.message || error.value).join('\n').slice(0, 20000),
      at: errors.map(error => places(error.stack)).find(found => found.length),
      images: images.filter(each => fs.existsSync(each.path) && titlePath(test).join() === plan.test?.join())
        .map(each => ({ name: each.name, file: relative(each.path), data: fs.readFileSync(each.path, 'base64') })),
    } });
  }

  onError(error) {
    tell({ error: String(error.message || error.value).slice(0, 20000) });
  }
};
