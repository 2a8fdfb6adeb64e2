#include "supervisor/kvm_advice.h"

#include <grp.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/architecture.h"

/* A chmod or an ACL is lost whenever udev looks at the device again, as after installing QEMU. */
static char *advise_rule(const char *mode)
{
	return xformat(
		"run: echo 'KERNEL==\"kvm\", GROUP=\"kvm\", MODE=\"%s\", "
		"OPTIONS+=\"static_node=kvm\"' | sudo tee /etc/udev/rules.d/99-kvm.rules && "
		"sudo udevadm control --reload-rules && sudo udevadm trigger --name-match=kvm",
		mode);
}

char *kvm_advise(const char *device, int error)
{
	const mode_t both = S_IRGRP | S_IWGRP;
	struct stat status;

	if (error == EPERM)
		return xstrdup(
			"let this container or service use the device, as with --device /dev/kvm");
	if (error != EACCES || stat(device, &status) < 0)
		return xstrdup(ARCH_KVM_REMEDY ", or pass the device into this container");
	/* A job cannot log in again. */
	if (*(getenv("CI") ?: ""))
		return advise_rule("0666");

	const struct group *group = getgrgid(status.st_gid);

	if (group && status.st_gid != 0 && (status.st_mode & both) == both)
		return xformat("run 'sudo usermod -aG %s $USER', and log in again", group->gr_name);

	AUTO_FREE char *rule = advise_rule("0660");

	return xformat("its mode is %03o, for the group %s, so join the group kvm, and %s",
		       status.st_mode & ACCESSPERMS, group ? group->gr_name : "of no name", rule);
}
