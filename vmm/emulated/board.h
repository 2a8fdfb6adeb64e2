/* What the emulated engine needs from an architecture. */
#pragma once

#include "vmm/machine.h"

/* QEMU's -M and -cpu. */
extern const char board_machine[], board_cpu[];

/* Options for the kernel beyond machine_command_line, and for a -device. The caller frees them. */
char *board_kernel_options(void);
char *board_device_options(enum machine_device index);
