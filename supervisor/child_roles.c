/* The one table of children. Each main function has its seccomp allowlist beside it. */
#include "base/jail/jail.h"
#include "base/library.h"
#include "images/apt_sources.h"
#include "net/net.h"
#include "protocol/children.h"
#include "supervisor/configure.h"
#include "supervisor/image_source.h"
#include "supervisor/ssh/filter.h"
#include "vmm/machine.h"
#include "workspace/attempt/apply.h"
#include "workspace/attempt/fill.h"
#include "workspace/attempt/work.h"
#include "workspace/copy.h"
#include "workspace/diff/differ.h"
#include "workspace/diff/summariser.h"
#include "workspace/git/checkout.h"
#include "workspace/git/repository.h"
#include "workspace/host_tools.h"
#include "workspace/probe.h"
#include "workspace/project/project.h"
#include "workspace/review.h"
#include "workspace/undo/restore.h"

/* Shows the doctor that a process can be jailed. */
NORETURN static void trial_main(void)
{
	struct jail jail;

	jail_begin(&jail);
	jail_enter(&jail);
	jail_lock(&jail, &(struct jail_privileges){});
	_exit(EXIT_SUCCESS);
}

const struct child_role child_roles[CHILD_KIND_COUNT] = {
	[CHILD_QEMU] = { "hutch-qemu", qemu_main },
	[CHILD_STACK] = {
		"hutch-stack", stack_main,
		.libraries = BIT(LIBRARY_SLIRP),
		.reports = BIT(REPORT_UNLISTED) | BIT(REPORT_DENIED) | BIT(REPORT_LOOKUP),
	},
	[CHILD_SSH] = {
		"hutch-ssh", ssh_filter_main,
		.libraries = BIT(LIBRARY_CRYPTO),
		.reports = BIT(REPORT_SSH_REFUSED) | BIT(REPORT_SSH_SIGNED),
	},
	[CHILD_VM] = {
		"hutch-vm", vm_main,
		.reports = BIT(REPORT_WRITE) | BIT(REPORT_REFERENCED) | BIT(REPORT_UNSCANNED) |
			   BIT(REPORT_HOST_EDIT) | BIT(REPORT_WANT_PATH) |
			   BIT(REPORT_WANT_POINT) | BIT(REPORT_WANT_LINK),
		.ending = CHILD_HANGS_UP,
		.patience_ms = 100,
	},
	/* When the stack has gone, it tells the bytes of the connections that were open. */
	[CHILD_GATEWAY] = {
		"hutch-gateway", gateway_main,
		.libraries = BIT(LIBRARY_CRYPTO) | BIT(LIBRARY_EVENT) | BIT(LIBRARY_NGHTTP2) |
			     BIT(LIBRARY_SSL),
		.host_network = true,
		.reports = BIT(REPORT_UNLISTED) | BIT(REPORT_DENIED) | BIT(REPORT_ADDRESS) |
			   BIT(REPORT_MISMATCH) | BIT(REPORT_REQUEST_UNLISTED) |
			   BIT(REPORT_REQUEST_REFUSED) | BIT(REPORT_UNREACHABLE) |
			   BIT(REPORT_CONNECTED) | BIT(REPORT_CLOSED) | BIT(REPORT_REQUEST) |
			   BIT(REPORT_DECLINED) | BIT(REPORT_SECRET_USED) | BIT(REPORT_AUTHORITY) |
			   BIT(REPORT_WANT_SECRET) | BIT(REPORT_ASK_CONNECTION),
		.ending = CHILD_IS_AWAITED,
		.patience_ms = 2000,
	},
	/* It sets to work when the vm process has gone. */
	[CHILD_REVIEW] = {
		"hutch-review", review_main,
		.reports = BIT(REPORT_BUILD_FILE) | BIT(REPORT_REFERENCED) | BIT(REPORT_SYMLINK) |
			   BIT(REPORT_REBASE) | BIT(REPORT_COMMIT) | BIT(REPORT_STAGED) |
			   BIT(REPORT_BEHIND) | BIT(REPORT_LEFT_OVER) | BIT(REPORT_UNREVIEWED) |
			   BIT(REPORT_TRACKED) | BIT(REPORT_WRITE),
		.ending = CHILD_IS_AWAITED,
		.patience_ms = 30000,
	},
	[CHILD_POINTER] = { "hutch-pointer", pointer_main, .ending = CHILD_IS_AWAITED },
	[CHILD_SPLITTER] = { "hutch-splitter", splitter_main, .ending = CHILD_IS_AWAITED },
	[CHILD_PROJECT] = { "hutch-project", project_main, .ending = CHILD_IS_AWAITED },
	[CHILD_PROBE] = {
		"hutch-probe", probe_main,
		.reports = BIT(REPORT_UNSCANNED) | BIT(REPORT_WANT_PATH),
		.ending = CHILD_IS_AWAITED,
	},
	[CHILD_WRITER] = {
		"hutch-writer", writer_main,
		.reports = BIT(REPORT_WRITE) | BIT(REPORT_REFERENCED) | BIT(REPORT_UNSCANNED) |
			   BIT(REPORT_WANT_PATH),
		.ending = CHILD_IS_AWAITED,
		.patience_ms = 2000,
	},
	[CHILD_READER] = {
		"hutch-reader", reader_main,
		.reports = BIT(REPORT_READ) | BIT(REPORT_WANT_PATH),
		.ending = CHILD_IS_AWAITED,
		.patience_ms = 2000,
	},
	[CHILD_UNDO] = {
		"hutch-undo", restore_main,
		.reports = BIT(REPORT_WRITE) | BIT(REPORT_NOT_PUT) | BIT(REPORT_WANT_PATH) |
			   BIT(REPORT_WANT_POINT) | BIT(REPORT_WANT_LINK) |
			   BIT(REPORT_WANT_LINK_BACK) | BIT(REPORT_UNDONE),
		.ending = CHILD_IS_AWAITED,
	},
	[CHILD_FILL] = {
		"hutch-fill", fill_main,
		.reports = BIT(REPORT_READ) | BIT(REPORT_WANT_PATH) | BIT(REPORT_COPIED),
		.ending = CHILD_IS_AWAITED,
	},
	[CHILD_WORK] = { "hutch-work", work_main, .ending = CHILD_IS_AWAITED },
	[CHILD_APPLY] = {
		"hutch-apply", applier_main,
		.libraries = BIT(LIBRARY_CRYPTO),
		.reports = BIT(REPORT_WRITE) | BIT(REPORT_NOT_PUT) | BIT(REPORT_WANT_PATH) |
			   BIT(REPORT_WANT_POINT) | BIT(REPORT_WANT_LINK) | BIT(REPORT_APPLIED) |
			   BIT(REPORT_CONFLICT) | BIT(REPORT_BUILD_FILE) | BIT(REPORT_REFERENCED) |
			   BIT(REPORT_COMMIT) | BIT(REPORT_UNREVIEWED),
		.ending = CHILD_IS_AWAITED,
	},
	[CHILD_DIFF] = { "hutch-diff", differ_main, .ending = CHILD_IS_AWAITED },
	[CHILD_SUMMARY] = {
		"hutch-summary", summariser_main,
		.reports = BIT(REPORT_CHANGE_COUNT) | BIT(REPORT_CHANGED_PATH) |
			   BIT(REPORT_CHANGED_REF) | BIT(REPORT_HEAD),
		.ending = CHILD_IS_AWAITED,
	},
	[CHILD_TOOL] = { "hutch-tool", tool_main, .ending = CHILD_IS_AWAITED },
	[CHILD_CHECKOUT] = {
		"hutch-checkout", checkout_main,
		.reports = BIT(REPORT_WANT_PATH),
		.ending = CHILD_IS_AWAITED,
	},
	[CHILD_UNPACKER] = {
		"hutch-unpacker", unpacker_main,
		.libraries = BIT(LIBRARY_ARCHIVE) | BIT(LIBRARY_CRYPTO) | BIT(LIBRARY_SQUASHFS),
		.ending = CHILD_IS_AWAITED,
	},
	[CHILD_SOURCES] = {
		"hutch-sources", apt_sources_main,
		.libraries = BIT(LIBRARY_SQUASHFS),
		.ending = CHILD_IS_AWAITED,
	},
	[CHILD_TRIAL] = { "hutch-trial", trial_main, .ending = CHILD_IS_AWAITED },
};

void child_enter_role(const char *name)
{
	FOR_EACH(role, child_roles) {
		if (!equal(role->name, name))
			continue;
		for (enum library library = 0; role->libraries >> library; library++)
			if (role->libraries & BIT(library))
				library_load(library);
		role->main();
	}
}
