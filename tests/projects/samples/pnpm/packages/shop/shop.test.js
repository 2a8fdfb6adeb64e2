const assert = require("node:assert");
const test = require("node:test");

test("it uses its neighbour", () => assert.equal(require("sum")("1s", "1m"), 61000));
