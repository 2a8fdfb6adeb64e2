/* The console's text is the guest's, so it only chooses among these sentences. */
#include "supervisor/boot_advice.h"

#include <sys/resource.h>

#include "base/log.h"

static const struct limit {
	int resource;
	char flag; /* of ulimit */
	const char *what;
	rlim_t enough;	     /* below this it is named in any case */
	const char *symptom; /* and otherwise if a child has printed this */
} limits[] = {
	{ RLIMIT_NPROC, 'u', "processes and threads", 512, "Resource temporarily unavailable" },
	{ RLIMIT_NOFILE, 'n', "open files", 256, "Too many open files" },
	{ RLIMIT_AS, 'v', "address space", RLIM_INFINITY },
	{ RLIMIT_DATA, 'd', "memory", RLIM_INFINITY },
	{ RLIMIT_FSIZE, 'f', "the size of files", RLIM_INFINITY },
};

static bool has(const struct buffer *text, const char *words)
{
	return text->data && strstr(text->data, words);
}

static bool any_printed(const struct children *children, const char *words)
{
	FOR_EACH(item, children->items)
		if (words && has(&item->output, words))
			return true;
	return false;
}

static bool advise_on_limits(const struct children *children)
{
	bool any = false;

	FOR_EACH(limit, limits) {
		struct rlimit now;

		if (getrlimit(limit->resource, &now) < 0 ||
		    (now.rlim_cur >= limit->enough && !any_printed(children, limit->symptom)))
			continue;
		say("the limit on %s may be too low for a VM; raise 'ulimit -%c', or that of the "
		    "service or container",
		    limit->what, limit->flag);
		any = true;
	}
	return any;
}

static bool advise_on_disk(const struct boot *boot, const struct buffer *console)
{
	if (!has(console, "/dev/vdb") && !has(console, "EXT4-fs error") &&
	    !has(console, "Structure needs cleaning"))
		return false;
	if (boot->disk)
		say("the disk of %s is damaged; 'hutch reset %s' makes a new one", boot->name,
		    boot->name);
	else if (boot->policy.keep_caches)
		say("the disk of this project's caches is damaged; 'hutch prune --all' removes it");
	else
		say("the scratch disk failed; check that hutch's state folder has room");
	return true;
}

static bool advise_on_image(const struct boot *boot, const struct buffer *console)
{
	if (!has(console, "/dev/vda") && !has(console, "SQUASHFS error"))
		return false;

	const char *name = boot->policy.image ?: IMAGE_DEFAULT_NAME;

	if (boot->disk)
		say("the image beneath the disk of %s is damaged; 'hutch reset %s' takes it anew",
		    boot->name, boot->name);
	else if (boot->policy.setup || boot->policy.devcontainer)
		say("the image is damaged; 'hutch prune --all' removes it, and the next run makes "
		    "it anew");
	else if (equal(name, IMAGE_DEFAULT_NAME))
		say("the image in hutch's cache is damaged; delete it and run 'make'");
	else
		say("the image %s is damaged; 'hutch image rm %s', and get it again", name, name);
	return true;
}

bool boot_advise(const struct boot *boot, const struct children *children)
{
	if (advise_on_disk(boot, &children->console) || advise_on_image(boot, &children->console))
		return true;
	if (!any_printed(children, "kernel"))
		return advise_on_limits(children);
	say("if the kernel in hutch's cache is damaged, delete it and run 'make'");
	return true;
}
