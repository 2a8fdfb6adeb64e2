/* What to do when KVM's device cannot be had. */
#pragma once

/* For that errno, by the device's group and mode. It is not opened. The caller frees the advice. */
char *kvm_advise(const char *device, int error);
