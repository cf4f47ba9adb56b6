// What this run is to do, and how it tells what happened.
const fs = require('fs');
const path = require('path');

const plan = JSON.parse(process.env.FLAKEPROOF_PLAN || '{}');

function tell(event) {
  if (plan.events) fs.appendFileSync(plan.events, JSON.stringify(event) + '\n');
}

const relative = file => path.relative(plan.root || '.', file);

// The project's own frames, innermost first.
function places(stack) {
  return [...(stack || '').matchAll(/^\s+at (?:.*? \()?(?:async )?(?:file:\/\/)?(\/.*):(\d+):(\d+)\)?$/gm)]
    .map(([, file, line, column]) => [relative(file), +line, +column])
    .filter(([file]) => !/^\.\.|node_modules/.test(file));
}

module.exports = { plan, tell, relative, places };
