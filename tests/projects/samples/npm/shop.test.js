import assert from "node:assert";
import test from "node:test";
import ms from "ms";

test("it runs on the Node.js that .nvmrc names", () => {
  assert.match(process.version, /^v22\./);
  assert.equal(ms("2s"), 2000);
});
