// mcp-client.js COMMAND...
//
// Connects the official SDK's client to that server. Each line of input is a JSON array: one of the
// client's methods with its parameters, or "cancel" for the last call. Each outcome is a
// line of output. Anything from the server that the SDK does not accept ends this with status 1.
// With $REVISION it is the SDK's second generation, which then speaks no other.
const readline = require('node:readline');

const pin = process.env.REVISION;
const { Client } = require(`@modelcontextprotocol/${pin ? 'client' : 'sdk/client/index.js'}`);
const { StdioClientTransport } = require(`@modelcontextprotocol/${pin ? 'client/stdio' : 'sdk/client/stdio.js'}`);

const print = (value) => console.log(JSON.stringify(value));
const report = (outcome) => outcome.then(print, (error) => print({ error: error.message }));

async function main([command, ...args]) {
	const client = new Client({ name: 'test', version: '1' }, pin && { versionNegotiation: { mode: { pin } } });
	const transport = new StdioClientTransport({ command, args, env: process.env });
	let last;

	client.onerror = (error) => {
		console.error(error);
		process.exit(1);
	};
	await client.connect(transport, { timeout: 1e6 });
	print({ pid: transport.pid, ...client.getServerVersion() });
	for await (const line of readline.createInterface({ input: process.stdin })) {
		const [method, parameters] = JSON.parse(line);

		if (method === 'cancel') {
			last.abort();
		} else if (method === 'callTool') {
			last = new AbortController();
			const options = { signal: last.signal, timeout: 1e6 };

			report(pin ? client.callTool(parameters, options) : client.callTool(parameters, undefined, options));
		} else {
			report(client[method]());
		}
	}
	await client.close();
}

main(process.argv.slice(2));
