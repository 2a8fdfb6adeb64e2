#include "policy/presets.h"

#include <strings.h>

#define MAVEN_CENTRAL "GET repo.maven.apache.org", "GET repo1.maven.org"
/* Where the download of a release on GitHub is redirected. */
#define GITHUB_ASSETS \
	"GET objects.githubusercontent.com", "GET release-assets.githubusercontent.com"
#define RULES(...) ((const char *const[]){ __VA_ARGS__, NULL })

const struct preset_recipe preset_recipes[PRESET_COUNT] = {
	/* Ubuntu's are for containers, whose sources hutch never sees. */
	[PRESET_APT] = { "@apt", RULES("GET %s", "GET *.ubuntu.com/ubuntu/**",
				       "GET *.ubuntu.com/ubuntu-ports/**") },
	[PRESET_ALPINE] = { "@alpine", RULES("GET dl-cdn.alpinelinux.org") },
	/* npm install ends with an audit, which posts the list of packages. */
	[PRESET_NPM] = { "@npm", RULES("GET %s", "POST %s/**/-/npm/v1/security/**") },
	[PRESET_NODE] = { "@node", RULES("GET nodejs.org/dist/**", "GET nodejs.org/download/**",
					 "GET unofficial-builds.nodejs.org/download/**") },
	[PRESET_JSR] = { "@jsr", RULES("GET jsr.io", "GET npm.jsr.io") },
	[PRESET_PLAYWRIGHT] = { "@playwright",
				RULES("GET cdn.playwright.dev",
				      "GET playwright.download.prss.microsoft.com",
				      "GET playwright.azureedge.net",
				      "GET storage.googleapis.com/chrome-for-testing-public/**") },
	[PRESET_PYPI] = { "@pypi", RULES("GET pypi.org", "GET files.pythonhosted.org") },
	[PRESET_CONDA] = { "@conda", RULES("GET %s") },
	[PRESET_CRATES] = { "@crates", RULES("GET index.crates.io", "GET static.crates.io",
					     "GET crates.io/api/v1/crates/**") },
	[PRESET_RUSTUP] = { "@rustup", RULES("GET static.rust-lang.org", "GET sh.rustup.rs") },
	/* The proxy redirects to its bucket for large modules. */
	[PRESET_GO] = { "@go", RULES("GET proxy.golang.org", "GET sum.golang.org",
				     "GET storage.googleapis.com/proxy-golang-org-prod/**") },
	[PRESET_MAVEN] = { "@maven", RULES(MAVEN_CENTRAL) },
	/* The wrapper's download leads to GitHub, and the plugin portal to Maven Central. */
	[PRESET_GRADLE] = { "@gradle",
			    RULES("GET services.gradle.org", "GET downloads.gradle.org",
				  "GET github.com/gradle/gradle-distributions/releases/download/**",
				  GITHUB_ASSETS, "GET plugins.gradle.org",
				  "GET plugins-artifacts.gradle.org", MAVEN_CENTRAL,
				  "GET maven.google.com", "GET dl.google.com/android/maven2/**",
				  "GET dl.google.com/dl/android/maven2/**") },
	[PRESET_RUBYGEMS] = { "@rubygems", RULES("GET rubygems.org", "GET index.rubygems.org") },
	[PRESET_NUGET] = { "@nuget",
			   RULES("GET api.nuget.org", "GET globalcdn.nuget.org",
				 "GET www.nuget.org/api/v2/**", "GET azuresearch-usnc.nuget.org",
				 "GET azuresearch-ussc.nuget.org") },
	/* Packagist has only the index: nearly every package is an archive on GitHub. */
	[PRESET_COMPOSER] = { "@composer", RULES("GET repo.packagist.org", "GET packagist.org",
						 "POST packagist.org/api/security-advisories/**",
						 "GET getcomposer.org",
						 "GET api.github.com/repos/*/*/zipball/**",
						 "GET codeload.github.com") },
	/*
	 * git fetches with a POST to git-upload-pack, and pushes to git-receive-pack. An LFS batch
	 * only asks where the objects are, and an upload would go to a host that is not here.
	 */
	[PRESET_GITHUB] = { "@github",
			    RULES("GET github.com", "POST github.com/*/*/git-upload-pack",
				  "POST github.com/*/*/info/lfs/objects/batch",
				  "POST lfs.github.com/*/*/objects/batch",
				  "GET github-cloud.githubusercontent.com", "GET api.github.com",
				  "GET codeload.github.com", "GET raw.githubusercontent.com",
				  "GET media.githubusercontent.com", "GET gist.github.com",
				  "GET gist.githubusercontent.com",
				  "GET patch-diff.githubusercontent.com", GITHUB_ASSETS) },
	/* Each registry is followed by the hosts to which it redirects for layers. */
	[PRESET_CONTAINERS] = { "@containers",
				RULES("GET docker.io", "GET registry-1.docker.io",
				      "GET|POST auth.docker.io/token",
				      "GET production.cloudfront.docker.com",
				      "GET production.cloudflare.docker.com",
				      "GET docker-images-prod.s3.dualstack.us-east-1.amazonaws.com",
				      "GET ghcr.io", "GET pkg-containers.githubusercontent.com",
				      "GET quay.io", "GET *.quay.io",
				      "GET quayio-production-s3.s3.amazonaws.com",
				      "GET mcr.microsoft.com", "GET *.data.mcr.microsoft.com",
				      "GET gcr.io", "GET mirror.gcr.io", "GET public.ecr.aws",
				      "GET d2glxqk2uabbnd.cloudfront.net",
				      "GET d5l0dvt14r5h8.cloudfront.net", "GET registry.k8s.io",
				      "GET cdn.registry.k8s.io",
				      "GET *.pkg.dev/v2/k8s-artifacts-prod/**",
				      "GET "
				      "*.pkg.dev/artifacts-downloads/namespaces/k8s-artifacts-prod/"
				      "**") },
};

enum preset preset_find(const char *name)
{
	enum preset preset = 0;

	while (preset < PRESET_COUNT && strcasecmp(name, preset_recipes[preset].name) != 0)
		preset++;
	return preset;
}
