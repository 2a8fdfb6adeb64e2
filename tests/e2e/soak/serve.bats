#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
load ../helpers
load ../serve

count_held() {
	find "/proc/$pid"/{fd,task} -mindepth 1 -maxdepth 1 | wc -l
}

holds() {
	(($(count_held) == $1))
}

@test "200 sandboxes, 8 at a time, leave no process, thread, descriptor or file" {
	local before
	# The server shows its descriptors only to root.
	LAUNCHER='unshare --map-root-user' start_server --memory 256M --cpus 1 --max-sandboxes 8
	before=$(count_held)
	COUNT=${ROUNDS:-200} ROUNDS_OF_PATIENCE=30 sdk <<-'END'
		let next = 0;
		await Promise.all(Array.from({ length: 8 }, async () => {
			for (let own; (own = next++) < process.env.COUNT; ) {
				const sandbox = await create({ envs: { OWN: `${own}` } });
				await sandbox.files.write(`file-${own}`, "text");
				equal(await output(sandbox, "echo $OWN *"), `${own} file-${own}`);
				if (own % 2)
					await sandbox.commands.run("sleep inf", { background: true }).then((left) => left.disconnect());
				ok(await sandbox.kill());
			}
		}));
	END
	has_no_vms
	await holds "$before"
	[[ -r /proc/$pid/fd ]]
	[[ -z $(pgrep -P "$pid") && -z $(find "$HOME" ! -type d ! -name '*.jsonl') && ! -s $scratch/serve.log ]]
}
