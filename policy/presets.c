#include "policy/presets.h"

#include <strings.h>

const struct preset_recipe preset_recipes[PRESET_COUNT] = {
	[PRESET_APT] = { "@apt", { "GET %s" } },
	/* npm install ends with an audit, which posts the list of packages. */
	[PRESET_NPM] = { "@npm", { "GET %s", "POST %s/**/-/npm/v1/security/**" } },
	[PRESET_PYPI] = { "@pypi", { "GET pypi.org", "GET files.pythonhosted.org" } },
	[PRESET_CRATES] = { "@crates",
			    { "GET index.crates.io", "GET static.crates.io",
			      "GET crates.io/api/v1/crates/**" } },
	/* The proxy redirects to its bucket for large modules. */
	[PRESET_GO] = { "@go",
			{ "GET proxy.golang.org", "GET sum.golang.org",
			  "GET storage.googleapis.com/proxy-golang-org-prod/**" } },
	[PRESET_MAVEN] = { "@maven", { "GET repo.maven.apache.org", "GET repo1.maven.org" } },
	/* git fetches with a POST to git-upload-pack, and pushes to git-receive-pack. */
	[PRESET_GITHUB] = { "@github",
			    { "GET github.com", "POST github.com/*/*/git-upload-pack",
			      "GET api.github.com", "GET codeload.github.com",
			      "GET raw.githubusercontent.com", "GET objects.githubusercontent.com",
			      "GET release-assets.githubusercontent.com" } },
	[PRESET_CONTAINERS] = { "@containers",
				{ "GET registry-1.docker.io", "GET|POST auth.docker.io/token",
				  "GET production.cloudfront.docker.com",
				  "GET production.cloudflare.docker.com", "GET ghcr.io",
				  "GET pkg-containers.githubusercontent.com", "GET quay.io",
				  "GET *.quay.io" } },
};

enum preset preset_find(const char *name)
{
	enum preset preset = 0;

	while (preset < PRESET_COUNT && strcasecmp(name, preset_recipes[preset].name) != 0)
		preset++;
	return preset;
}
