#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # hutch expands what is quoted; the helpers set the variables
load helpers

@test "devcontainer.json gives its variables and none of the host's, and what is ignored is listed and not done" {
	mkdir -p .devcontainer/second
	echo private >"$HOME/private"
	sed 's/$/\r/; 1s/^/\xef\xbb\xbf/' >.devcontainer/devcontainer.json <<-END
		// For the shop.
		{
			"name": "shop", /* a "comment, */
			"image": "base",
			"containerEnv": {"URL": "http://a//b /* c */ ,}", "PORT": 80, "HERE": "\${containerWorkspaceFolder}/\${localWorkspaceFolderBasename}",},
			"remoteEnv": {"LEAK": "<\${localEnv:TOKEN}\${env:TOKEN:none}>", "MORE": "\${containerEnv:PORT}:\${containerEnv:NO:1}", "GONE": null, "OWN": "theirs"},
			"initializeCommand": "touch $scratch/ran",
			"mounts": ["source=$HOME,target=$HOME,type=bind",],
			"runArgs": ["--privileged", "-v", "/:/host"], // last
		}
	END
	cp .devcontainer/{,second/}devcontainer.json
	TOKEN=secret script --devcontainer --image default -e OWN=mine <<-END
		env URL; env HERE; env LEAK; env MORE; env OWN
		refused read $HOME/private
	END
	diff - "$scratch/out" <<-END
		http://a//b /* c */ ,}
		$workspace/project
		<none>
		80:1
		mine
		read $HOME/private: ENOENT
	END
	has "$err" 'ignoring ${localEnv:TOKEN}, initializeCommand, mounts, runArgs, .devcontainer/second/devcontainer.json'
	[[ ! -e $scratch/ran ]]
}

@test "a devcontainer.json that cannot be used is refused with the cause, and the host pulls nothing for it" {
	local cause text
	fails_with 'has no .devcontainer/devcontainer.json' --devcontainer -- true
	echo 'FROM base' >"$HOME/Dockerfile"
	ln -s ../Dockerfile linked
	while IFS='|' read -r cause text; do
		printf '%b' "$text" >.devcontainer.json
		fails_with "$cause" --devcontainer -- true
	done <<-'END'
		line 2:|{"image": "a"\n"name": "b"}
		line 1:|{"image": "a"} /* open
		must hold an object|[]
		NUL bytes|{\0}\0
		it is for Compose|{"dockerComposeFile": "compose.yml"}
		neither "image" nor|{}
		"image" must be an image's name|{"image": "--help"}
		"containerEnv" must be an object|{"image": "a", "containerEnv": ["A=B"]}
		"postCreateCommand" must be a string|{"image": "a", "postCreateCommand": [[]]}
		"dockerfile" must be a file in the workspace|{"build": {"dockerfile": "../Dockerfile"}}
		"dockerfile" must be a file in the workspace|{"dockerFile": "linked"}
		"context" must be a folder in the workspace|{"build": {"dockerfile": ".devcontainer.json", "context": ".."}}
	END
	serve_http
	echo "{\"image\": \"$address:8080/base\"}" >.devcontainer.json
	fails_with 'add --allow @containers' --devcontainer -- true
	[[ -z $(server_log) ]]
	fails_with 'could not pull' --devcontainer --image "$address:8080/base" -- true
	[[ -n $(server_log) ]]
}
