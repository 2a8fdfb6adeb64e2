#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
# The manifests of examples/kubernetes, on the cluster that tests/cluster/run has made.
load ../e2e/helpers
load ../e2e/servers
load ../e2e/serve
# shellcheck disable=SC2034 # the helpers use them
patience=900 pause=2

# apply MANIFEST: the example with only that one, with requests that fit the rig, and a secret for api.test.
apply() {
	address=203.0.113.1
	serve_nginx api.test hutch.test
	cp -r "$top/examples/kubernetes" .
	sed -i "s/^resources: .*/resources: [$1]/" kubernetes/kustomization.yaml
	sed -i 's/^ *limits: .*/&\n            requests: {cpu: 100m}/' "kubernetes/$1"
	cp "$scratch/ca.pem" kubernetes
	sed -i 's/run-task]/run-task, ca.pem]/' kubernetes/kustomization.yaml
	cat >>kubernetes/policy.ini <<-END
		[secret TOKEN]
		hosts = api.test
		file = /run/secrets/hutch/token
		[network]
		resolve = api.test:443=$address:8443
		ca-file = ca.pem
		allow = 10.77.0.1:6443, 10.77.0.2:10250, 169.254.169.254
		[vm]
		boot-timeout = 10m
	END
	kubectl delete secret hutch-secrets --ignore-not-found
	kubectl create secret generic hutch-secrets --from-literal "token=$real"
	kubectl apply -k kubernetes
}

# A pod that has the Job's volume.
make_fleet() {
	kubectl apply -f - <<-'END'
		{apiVersion: v1, kind: PersistentVolume, metadata: {name: fleet},
		 spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], hostPath: {path: /fleet}}}
		---
		{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: hutch-fleet},
		 spec: {resources: {requests: {storage: 1Gi}}, accessModes: [ReadWriteMany]}}
		---
		{apiVersion: v1, kind: Pod, metadata: {name: clerk}, spec: {
		 containers: [{name: clerk, image: "localhost/hutch:0.1.0", command: [sleep, inf], volumeMounts: [{name: fleet, mountPath: /fleet}]}],
		 volumes: [{name: fleet, persistentVolumeClaim: {claimName: hutch-fleet}}]}}
	END
	kubectl wait --for condition=Ready pod/clerk --timeout "${patience}s"
}

in_fleet() {
	kubectl exec -i clerk -- bash -ec "cd /fleet; $1"
}

has_begun() {
	has "$(access_log)" 'GET /wait ' || has "$(kubectl get pods -o yaml)" 'phase: Failed'
}

show_cluster() {
	kubectl get pods -o wide
	kubectl get events | tail -n 20
	kubectl logs --prefix --tail 5 -l "$1" | cut -c -300
}

@test "every index of a Job ends with one result, though a pod is deleted mid-task" {
	local victim
	make_fleet
	in_fleet 'cat >tasks/0' <<-'END'
		echo "$(nproc) $(awk '/MemTotal/ { print int($2 / 1048576 * 2 + 0.5) / 2 }' /proc/meminfo)"
		curl -fsS -H "Authorization: $TOKEN" https://api.test/page
		for place in 10.77.0.1:6443 10.77.0.2:10250; do
			! curl -ks -m 60 "https://$place" || echo "reached $place"
		done
		ls /run/secrets /fleet 2>/dev/null; env | grep -e KUBERNETES -e sk-real
		echo zero >>docs/status.md
	END
	in_fleet 'cat >tasks/1' <<-'END'
		echo one >one
		[[ $(curl -sS https://api.test/wait) == go ]] || sleep inf
	END
	in_fleet 'cat >tasks/2' <<<'rm docs/ci.md; exit 7'
	# The pod itself can reach both.
	in_fleet 'exec 5</dev/tcp/10.77.0.1/6443 6</dev/tcp/10.77.0.2/10250' </dev/null

	apply job.yaml
	await has_begun
	show_cluster job-name
	has "$(access_log)" 'GET /wait '
	victim=$(kubectl get pods -l batch.kubernetes.io/job-completion-index=1 -o 'jsonpath={.items[0].metadata.name}')
	echo go >"$scratch/www/wait"
	kubectl delete pod "$victim"
	kubectl wait --for condition=Complete job/hutch-tasks --timeout "${patience}s"

	in_fleet 'tar -c results attempts' </dev/null | tar -x
	tail results/*/{output,patch} attempts/*/*
	[[ $(echo results/* attempts/*) == "results/0 results/1 results/2 attempts/"* ]]
	[[ $(jq .status results/*/report.json attempts/*/report.json | xargs) == '0 0 7 143' ]]
	[[ $(grep -v '^hutch: ' results/0/output | xargs) == '1 1.5 served' ]]
	has "$(access_log)" "[$real]"
	grep -x +one attempts/*/patch
	git -C "$CLUSTER/fleet/project" apply "$PWD"/results/*/patch
	kubectl logs -l batch.kubernetes.io/job-completion-index=0 --tail -1 | jq -es 'map(select(.denied)) | length == 2'
}

@test "hutch serve is a service, in a pod without privileges" {
	local pod
	apply serve.yaml
	kubectl create secret generic hutch-serve --from-literal key=e2b_0123456789abcdef \
		--from-file "tls.crt=$scratch/server.pem" --from-file "tls.key=$scratch/server.key"
	kubectl rollout status deployment/hutch-serve --timeout 5m || show_cluster app
	pod=$(kubectl get endpointslices -l kubernetes.io/service-name=hutch -o 'jsonpath={.items[0].endpoints[0].addresses[0]}')
	echo "$pod hutch.test" >hosts
	mount --bind hosts /etc/hosts
	E2B_API_URL=https://hutch.test:4882 E2B_SANDBOX_URL=https://hutch.test:4882 E2B_API_KEY=e2b_0123456789abcdef \
		NODE_EXTRA_CA_CERTS=$scratch/ca.pem sdk <<-'END'
			await (await create()).kill();
			const sandbox = await create();
			await sandbox.files.write("file", "text");
			equal(await output(sandbox, "cat file; curl -sS https://api.test/page", { timeoutMs: patience }), "textserved");
		END
	umount /etc/hosts

	capture kubectl exec deployment/hutch-serve -- bash -c 'hutch ls --json | jq -r ".[].state"
		grep -E "^(Uid|CapBnd|NoNewPrivs|Seccomp):" /proc/1/status | cut -f 2; grep -s zombie /proc/*/status; ls /run/secrets'
	[[ $(xargs <<<"$out") == 'running 1000 0000000000000000 1 2 hutch serve' ]]
	capture kubectl exec deployment/hutch-serve -- hutch policy check --no-workspace 169.254.169.254:80
	has "$out" 'denied 169.254.169.254:80'
	has "$out" /etc/hutch/policy.ini
	kubectl delete -k kubernetes --cascade=foreground
}
