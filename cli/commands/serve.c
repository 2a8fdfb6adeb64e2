/* hutch serve: sandboxes for programs, by E2B's API. */
#include <fcntl.h>
#include <sys/prctl.h>

#include "base/digest.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/serve/sandbox_vm.h"
#include "cli/serve/server.h"
#include "supervisor/audit/audit.h"
#include "supervisor/audit/describe.h"

#define KEY_VARIABLE "HUTCH_API_KEY"

enum {
	KEY_LEAST = 16
};

static const struct usage usage = {
	"usage: hutch serve [--listen ADDR:PORT] [OPTION...]\n\n"
	"Gives programs that use the e2b packages local VMs, and prints the variables that lead\n"
	"them here. The key is $" KEY_VARIABLE ", or is made and printed. The options hold for\n"
	"every sandbox. There is no workspace without -w, and each has 2 CPUs and 1G by default.\n",
	"  hutch serve --allow @pypi,@npm\n"
	"  hutch serve --listen 0.0.0.0:4882 --tls-cert server.pem --registry docker.io/library\n",
	.serves = true,
	.leaves_out = (const char *const[]){ FLAGS_OF_ONE_RUN, "copy", "no-workspace", "publish",
					     "keep-caches", "cache", NULL },
};

/* No child gets it. NULL if there is none. */
static char *take_key(void)
{
	const char *given = getenv(KEY_VARIABLE);
	char *key = given ? xstrdup(given) : NULL;

	unsetenv(KEY_VARIABLE);
	if (key && (strlen(key) < KEY_LEAST || key[strcspn(key, " \t\r\n")]))
		die(KEY_VARIABLE " needs at least %d characters, and no space or line end; unset "
				 "it to have one made",
		    KEY_LEAST);
	return key;
}

static void check(const struct strings *options)
{
	struct boot *boot = xalloc(sizeof(*boot));
	AUTO_STRINGS struct strings warnings = {};

	for (size_t i = 0; i < options->count; i++) {
		AUTO_JSON *text = json_string(options->items[i]);

		if (!text)
			die("--%s is not UTF-8, and so cannot be passed on", options->items[i]);
	}
	sandbox_configure(boot, options);
	if (boot->policy.memory > boot->policy.serving.memory_limit)
		die("no sandbox would fit in --total-memory; raise that, or lower --memory");
	describe_warnings(&boot->policy, &warnings);
	for (size_t i = 0; i < warnings.count && !boot->policy.quiet; i++)
		say("%s", warnings.items[i]);
	boot_check(boot);
}

int serve_main(char **arguments)
{
	if (*arguments && equal(*arguments, SANDBOX_FLAG) && arguments[1])
		return sandbox_main(arguments[1]);

	/* Never freed: threads that use them may outlive this call. */
	struct strings *options = xalloc(sizeof(*options));
	struct server *server = xalloc(sizeof(*server));
	struct boot *boot = xalloc(sizeof(*boot));
	AUTO_STRINGS struct strings operands = flags_parse(&usage, arguments, options);
	const char *key = take_key();
	AUTO_FREE char *random = digest_random();

	if (operands.count > 0)
		die("'hutch serve' takes only options; see 'hutch serve --help'");
	check(options);
	sandbox_configure(boot, options);
	*server = (struct server){
		.policy = &boot->policy,
		.key = key ?: xformat("e2b_%.40s", random),
		.sandboxes = { &boot->policy, options, audit_claim_stream(&boot->policy),
			       &server->processes, PTHREAD_MUTEX_INITIALIZER,
			       PTHREAD_COND_INITIALIZER },
		.processes = { PTHREAD_MUTEX_INITIALIZER },
	};
	fcntl(server->sandboxes.audit_fd, F_SETFD, 0);
	prctl(PR_SET_DUMPABLE, 0);
	return server_run(server, !key);
}
