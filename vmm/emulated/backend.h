/* The vm process's half of the emulated engine. */
#pragma once

#include "base/jail/jail.h"
#include "vmm/machine.h"
#include "vmm/virtio/device.h"

/*
 * Serves the devices to QEMU, one on each socket, until QEMU goes away. The network's socket
 * carries only a listening socket, to which QEMU then connects.
 */
void backend_run(struct device *const devices[DEVICE_CONSOLE],
		 const int fds[DEVICE_CONSOLE]) NORETURN;

extern const struct jail_call backend_calls[];
