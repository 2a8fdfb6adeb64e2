# What differs with $(ARCH) and $(PORTABLE). A build for other machines goes to a folder of its own, and
# takes its libraries from scripts/sysroot.

HOST_ARCH := $(subst aarch64,arm64,$(shell uname -m))
ARCH := $(HOST_ARCH)
export HUTCH_ARCH := $(ARCH)

ifeq ($(ARCH),x86_64)
TRIPLET := x86_64-linux-gnu
FOREIGN := arm64
ARCH_HARDENING := -fcf-protection
else ifeq ($(ARCH),arm64)
TRIPLET := aarch64-linux-gnu
FOREIGN := x86
ARCH_HARDENING := -mbranch-protection=standard
ARCH_LIBRARIES := -lfdt
else
$(error hutch runs on x86_64 and arm64, and not on $(ARCH); check ARCH)
endif

BUILD := build
PKG_CONFIG := pkg-config
TEST_OBJECTS := sanitized
SYSROOT :=

ifneq ($(ARCH),$(HOST_ARCH))
BUILD := build/$(ARCH)
CC := $(TRIPLET)-gcc
AR := $(TRIPLET)-ar
unexport CC AR
endif

# For the archive. Debian 12's shared builds of the first two need glibc 2.36; see packaging/random.c.
# What is dropped of libarchive would need libxml2, and with that ICU.
ifdef PORTABLE
export PORTABLE
BUILD := $(BUILD)/portable
STATIC := archive event z zstd lzma bz2
PORTABLE_SOURCES := packaging/random.c
override LDFLAGS += -Wl,--gc-sections,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/hutch/libraries'
endif

ifneq ($(BUILD),build)
SYSROOT := $(abspath $(BUILD)/sysroot)
SYSROOT_LIBRARIES := $(SYSROOT)/usr/lib/$(TRIPLET)
# The compiler has a C library of its own, which these go before.
TARGET_COMPILE := --sysroot=$(SYSROOT) -isystem $(SYSROOT)/usr/include/$(TRIPLET) -isystem $(SYSROOT)/usr/include
TARGET_LINK := --sysroot=$(SYSROOT) -B$(SYSROOT_LIBRARIES) -L$(SYSROOT_LIBRARIES) -Wl,-rpath-link,$(SYSROOT_LIBRARIES)
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT_LIBRARIES)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config
CROSS_PREREQUISITES := $(BUILD)/sysroot
# The rig would be too slow with the sanitizers.
TEST_OBJECTS := objects
endif
