// What each program for E2B's SDK in the tests starts with.
const e2b = require("e2b");
const { equal, deepEqual, match, ok, rejects } = require("node:assert/strict");
const { Sandbox } = e2b;

const patience = process.env.PATIENCE * 1000;

function create(options = {}, template = "base") {
	return Sandbox.create(template, { requestTimeoutMs: patience, timeoutMs: 3 * patience, ...options });
}

async function output(sandbox, command, options) {
	return (await sandbox.commands.run(command, options)).stdout.trim();
}

async function until(holds) {
	for (const deadline = Date.now() + patience; !(await holds()); ) {
		ok(Date.now() < deadline, `never so: ${holds}`);
		await new Promise((resolve) => setTimeout(resolve, 100));
	}
}

async function listed(query) {
	const found = [];
	for (const pages = Sandbox.list({ query, limit: 1 }); pages.hasNext; )
		found.push(...(await pages.nextItems()).map((sandbox) => sandbox.sandboxId));
	return found;
}
