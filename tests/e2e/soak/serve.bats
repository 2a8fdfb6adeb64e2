#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
load ../helpers
load ../serve

has_one_thread() {
	grep -qx 'Threads:.1' "/proc/$pid/status"
}

@test "200 sandboxes, 8 at a time, leave no process, thread, descriptor or file" {
	start_server --memory 256M --cpus 1 --max-sandboxes 8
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
	await has_one_thread
	[[ -z $(pgrep -P "$pid") && -z $(find "$HOME" ! -type d ! -name '*.jsonl') && ! -s $scratch/serve.log ]]
	# The table of descriptors never shrinks, so one lost for each sandbox would show.
	(($(awk '/^FDSize/ { print $2 }' "/proc/$pid/status") <= 128))
}
