const assert = require("node:assert");
const test = require("node:test");

test("Plug'n'Play finds its package", () => {
  assert.ok(process.versions.pnp);
  assert.equal(require("ms")("2s"), 2000);
});
