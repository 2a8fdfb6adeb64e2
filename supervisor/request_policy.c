#include "supervisor/request_policy.h"

#include "policy/file.h"
#include "policy/limits.h"
#include "policy/options.h"

char *request_policy_make(struct policy *policy, const struct policy *vm,
			  const struct request_terms *terms, const struct strings *options)
{
	const char *other = options_find_other(options, terms->keys);
	AUTO_POLICY_FILES files = {};

	policy_init(policy);
	if (other)
		return xformat("this request does not take --%.*s", (int)strcspn(other, "="),
			       other);
	policy->workspace = xstrdup(vm->workspace);
	policy->profile = vm->profile ? xstrdup(vm->profile) : NULL;
	strings_add_all(&policy->writable, &vm->writable);
	strings_add_all(&policy->files, &vm->files);

	char *problem = terms->reads_user_files ? policy_files_find(&files, policy)
						: policy_files_find_administrator(&files, policy);

	if (!problem)
		problem = policy_files_apply(&files, policy);
	if (!problem)
		problem = options_apply(options, policy, false);
	return problem ?: limits_enforce(policy);
}
