/* What the architectures call things. Their code is in vmm/kvm and vmm/emulated, a folder each. */
#pragma once

#if defined(__x86_64__)

#define ARCH_IMAGE_NAME "amd64" /* in an image's configuration */
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_KERNEL_FILE "vmlinux"
#define ARCH_LOADER "/lib64/ld-linux-x86-64.so.2"
#define ARCH_QEMU_PROGRAM "qemu-system-x86_64"
#define ARCH_QEMU_PACKAGE "qemu-system-x86"
#define ARCH_LACKS_KVM "this CPU reports neither VT-x nor AMD-V"
#define ARCH_KVM_REMEDY \
	"load kvm_intel or kvm_amd; if that fails, turn virtualization on in the firmware"
#define ARCH_JUMP_THROUGH(slot) "endbr64\njmp *" slot "(%rip)"

#elif defined(__aarch64__) && defined(__AARCH64EL__)

#define ARCH_IMAGE_NAME "arm64"
#define ARCH_ELF_MACHINE EM_AARCH64
#define ARCH_KERNEL_FILE "Image"
#define ARCH_LOADER "/lib/ld-linux-aarch64.so.1"
#define ARCH_QEMU_PROGRAM "qemu-system-aarch64"
#define ARCH_QEMU_PACKAGE "qemu-system-arm"
#define ARCH_LACKS_KVM "this host has no /dev/kvm"
#define ARCH_KVM_REMEDY "boot the kernel at EL2"
#define ARCH_JUMP_THROUGH(slot) \
	"hint 34\nadrp x16, " slot "\nldr x16, [x16, :lo12:" slot "]\nbr x16"

#else
#error "hutch runs on x86-64 and little-endian arm64"
#endif
