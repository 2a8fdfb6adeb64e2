import { expect, test } from "bun:test";
import ms from "ms";

test("it finds its package", () => expect(ms("2s")).toBe(2000));
