# make                build/hutch, and the guest kernel and image in the cache
# make setup          install the packages that the build, the tests and lint need
# make demo           install what building and running need, build, and show a task at work
# make check          the tests that need no guest, with no set-up
# make test           set up, build, and run the tests
# make test-all       the same, with the slow variations
# make test-arm64     cross-build for arm64, and run the core of the tests in the rig
# make test-agents    the same for the real coding agents, against a scripted model
# make test-projects  small projects with their real tools, from the package registries
# make test-hosts     other kernels, distributions, file systems and CPUs, as root
# make test-cluster   the manifests of examples/kubernetes on a real cluster, as root
# make bench          set up, build, and measure hutch beside its peers
# make fuzz           run each fuzzer for ten minutes
# make soak           kill processes at random, and run hundreds of tasks
# make lint           clang-format, clang-tidy, shellcheck, the layers, and warnings as errors
# make format         lay out the C code
# make install        copy what make built to $(DESTDIR)$(PREFIX); make uninstall removes it
# make deb            build a Debian package in build/
# make dist           the same for others to use, and an archive that runs on any distribution
# make container      an OCI image with that archive in it
# make program        only build/hutch, with a compiler and the system's libraries
#
# With GUEST_ARCHIVE=FILE, the kernel and the image are taken from such an archive.
# With ARCH=arm64, make and make deb cross-build into build/arm64, after make setup-arm64.

include scripts/architecture.mk

PREFIX ?= /usr/local
JOBS := -j$(shell nproc)

PACKAGES := inih jansson libarchive libcrypto libevent libnghttp2 libseccomp libsquashfs1 libssl liburing slirp
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wno-format-nonliteral -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection $(ARCH_HARDENING) \
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
CROSS_PACKAGES := arch-test binfmt-support gcc-aarch64-linux-gnu qemu-user-static
SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZING := $(SANITIZERS) -fsanitize=fuzzer -fprofile-instr-generate -fcoverage-mapping

# llhttp is the system's if that has it, and otherwise Debian 13's.
ifeq ($(if $(SYSROOT),,$(shell $(PKG_CONFIG) --exists 'libllhttp >= 9.1' && echo yes)),yes)
PACKAGES += libllhttp
else
LLHTTP := $(BUILD)/llhttp
endif

# guest-init is static if the system's libraries allow, and otherwise brings them along.
GUEST_LIBRARIES := $(shell sed -n 's/^.define GUEST_LIBRARIES "\(.*\)"/\1/p' protocol/guest.h)
IS_STATIC = $(filter /%,$(shell $(CC) $(TARGET_LINK) -print-file-name=libjansson.a))
GUEST_LINK = $(if $(IS_STATIC),-static,-Xlinker --dynamic-linker=$(GUEST_LIBRARIES)/ld.so \
	-Xlinker --disable-new-dtags -Xlinker -rpath=$(GUEST_LIBRARIES))

CFLAGS ?= -O2 -g
LANGUAGE = -std=gnu17 -D_GNU_SOURCE $(TARGET_COMPILE) -I. -I$(BUILD) $(LLHTTP:%=-isystem %) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(if $(CI),-Werror) -Wa,-I$(BUILD) -MMD -MP
LIBRARIES = $(LLHTTP:%=%/libllhttp.a) $(STATIC:%=-l:lib%.a) \
	$(filter-out $(STATIC:%=-l%),$(shell $(PKG_CONFIG) --libs $(PACKAGES))) $(ARCH_LIBRARIES) -pthread
LINK = $(CC) $(TARGET_LINK) $(CFLAGS) $(LDFLAGS) -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed -o $@ $^ $(LIBRARIES)

FOLDERS := $(wildcard base cli client images net policy protocol supervisor vmm workspace)
SOURCES := $(sort $(shell find $(FOLDERS) -name '*.c' ! -path '*/$(FOREIGN)/*'))
OBJECTS := $(patsubst %.c,$(BUILD)/objects/%.o,$(SOURCES) $(PORTABLE_SOURCES))
UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_HELPERS := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/tests/%)
FUZZERS := $(filter-out %/main.c %/replay.c,$(wildcard tests/fuzz/*.c))
TESTED := $(filter-out cli/main.c,$(SOURCES)) $(UNIT_HELPERS)
C_FILES := $(sort $(shell find $(FOLDERS) guest-init packaging tests -name '*.[ch]'))
TIDIED := $(foreach file,$(filter %.c,$(C_FILES)),$(if $(findstring /$(FOREIGN)/,$(file)),,$(file)))
SCRIPTS := $(shell grep -rlE '^.(!/bin/bash|!/bin/sh|!/usr/bin/env bats| shellcheck shell=)' \
	.ci examples images kernel-config packaging scripts tests)

.PHONY: all program guest fixtures setup setup-arm64 demo check test test-all test-arm64 check-arm64 test-agents test-projects \
	test-hosts test-cluster bench fuzz soak host-tests unit-tests lint lint-files lint-layout lint-workflows format install \
	uninstall deb dist container clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:

all: program guest

program: $(BUILD)/hutch

# Side by side: the kernel keeps the CPUs busy while the image waits for downloads.
guest:
	@images/build >/dev/null & kernel-config/build >/dev/null; status=$$?; wait $$! && exit $$status
	@mkdir -p $(BUILD)
	@ln -sfn "$$(kernel-config/build)" $(BUILD)/kernel && ln -sfn "$$(images/build)" $(BUILD)/image
	@agents=$$(images/agents/build) && ln -sfn "$$agents" $(BUILD)/agents

# What the end-to-end tests need in the cache. They would fetch it themselves.
fixtures:
	@tests/fixtures >/dev/null

setup:
	@scripts/setup @tests @lint

setup-arm64:
	@scripts/setup @tests device-tree-compiler qemu-system-arm $(if $(filter arm64,$(HOST_ARCH)),,$(CROSS_PACKAGES))

demo:
	@scripts/setup
	@$(MAKE) --no-print-directory $(JOBS) all
	@scripts/demo

check:
	@$(MAKE) --no-print-directory $(JOBS) unit-tests host-tests
	@tests/run unit host

test:
	@scripts/setup @tests
	@$(MAKE) --no-print-directory $(JOBS) all unit-tests host-tests
	@tests/run

test-all:
	@scripts/setup @tests
	@$(MAKE) --no-print-directory $(JOBS) all unit-tests host-tests
	@tests/run kvm kvm-slow emulated slow unit host

test-arm64: setup-arm64
	@$(MAKE) --no-print-directory $(JOBS) ARCH=arm64 program unit-tests
	@HUTCH_ARCH=arm64 tests/run arm64

# What can be checked without a guest.
check-arm64:
	@scripts/setup @lint gcc-aarch64-linux-gnu
	@$(MAKE) --no-print-directory $(JOBS) ARCH=arm64 program \
		$(patsubst %.c,build/arm64/lint/%.ok,$(wildcard vmm/*/arm64/*.c))

test-agents:
	@scripts/setup @tests python3-aiohttp
	@$(MAKE) --no-print-directory $(JOBS) all
	@tests/run agents

test-projects:
	@scripts/setup @tests
	@$(MAKE) --no-print-directory $(JOBS) all
	@tests/run projects

test-hosts:
	@tests/hosts/run

test-cluster:
	@scripts/setup @tests python3-grpcio
	@$(MAKE) --no-print-directory container
	@tests/cluster/run

bench: setup
	@$(MAKE) --no-print-directory $(JOBS) all
	@tests/bench/run

fuzz:
	@scripts/setup libcmocka-dev clang libclang-rt-dev llvm
	@$(MAKE) --no-print-directory $(JOBS) $(BUILD)/fuzzer
	@tests/fuzz/run

soak: setup
	@$(MAKE) --no-print-directory $(JOBS) all
	@tests/run soak

host-tests: program $(BUILD)/tests/guest $(if $(filter x86_64,$(ARCH)),$(BUILD)/tests/vcpus)

unit-tests: $(UNIT_TESTS) $(if $(SYSROOT),,$(BUILD)/tests/replay)

lint:
	@for tool in clang-format clang-tidy shellcheck; do \
		command -v $$tool >/dev/null || { echo "lint needs $$tool; run 'make setup'" >&2; exit 1; }; done
	@$(MAKE) --no-print-directory $(JOBS) lint-layout lint-files

lint-layout:
	@clang-format --dry-run --Werror $(C_FILES)
	@scripts/check-includes $(C_FILES)
	@! grep -nE '\<(die|insist|say|_?exit|f?printf|f?puts)\(' client/*.c || \
		{ echo 'client/ returns errors, and never prints or exits' >&2; exit 1; }

lint-workflows:
	@command -v actionlint >/dev/null || { echo "this needs actionlint, which conda-forge has" >&2; exit 1; }
	@actionlint .github/workflows/*.yml

lint-files: $(SCRIPTS:%=$(BUILD)/lint/%.checked) $(TIDIED:%.c=$(BUILD)/lint/%.ok)

format:
	@clang-format -i $(C_FILES)

# It builds nothing: under sudo the cache is another user's, and all would be built again.
install uninstall:
	@packaging/install $@ '$(DESTDIR)' '$(PREFIX)'

deb: all
	@$(if $(SYSROOT),$(MAKE) --no-print-directory ARCH=$(HOST_ARCH) program)
	@packaging/deb

dist: export IMAGE_SOURCES := public
dist:
	@scripts/setup dpkg-dev lowdown
	@$(MAKE) --no-print-directory $(JOBS) deb
	@rm -rf $(BUILD)/portable
	@$(MAKE) --no-print-directory $(JOBS) PORTABLE=yes all
	@PORTABLE=yes packaging/archive

container: export IMAGE_SOURCES := public
container:
	@scripts/setup dpkg-dev jq lowdown openssl
	@$(MAKE) --no-print-directory $(JOBS) PORTABLE=yes all
	@IMAGE_SOURCES= $(MAKE) --no-print-directory $(JOBS) program
	@archive=$$(PORTABLE=yes packaging/archive) && packaging/container "$$archive"

clean:
	rm -rf $(BUILD)

$(BUILD)/hutch: $(OBJECTS) $(BUILD)/imports.o
	@echo "  LINK  $@"
	@$(LINK)

# The same with all its libraries, which tells what it takes from each. See base/library.h.
$(BUILD)/linked: $(OBJECTS)
	@$(LINK)

$(BUILD)/imports.o: $(BUILD)/linked scripts/imports
	@scripts/imports $< $(SYSROOT_LIBRARIES) >$(@:.o=.c)
	@$(COMPILE) $(HARDENING) $(CFLAGS) -c -o $@ $(@:.o=.c)

# A guest's programs take what they use of these.
$(BUILD)/objects/shared.a: $(filter $(BUILD)/objects/base/% $(BUILD)/objects/protocol/%,$(OBJECTS))
	@rm -f $@
	@$(AR) rcsPT $@ $^

$(BUILD)/initramfs/init: $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard guest-init/*.c)) $(BUILD)/objects/shared.a
	@echo "  LINK  $@"
	@mkdir -p $(@D)
	@$(CC) $(TARGET_LINK) $(GUEST_LINK) -s -o $@ $^ -ljansson
	@chmod 755 $@

$(BUILD)/initramfs.cpio: $(BUILD)/initramfs/init scripts/initramfs
	@scripts/initramfs $< $(if $(IS_STATIC),,$(GUEST_LIBRARIES)) >$@

$(BUILD)/objects/%.o: %.c Makefile | $(LLHTTP)
	@echo "  CC    $<"
	@mkdir -p $(@D)
	@$(COMPILE) $(HARDENING) $(CFLAGS) -c -o $@ $<

$(BUILD)/sanitized/%.o: %.c Makefile | $(LLHTTP)
	@mkdir -p $(@D)
	@$(COMPILE) $(SANITIZERS) -c -o $@ $<

$(BUILD)/$(TEST_OBJECTS)/hutch.a: $(patsubst %.c,$(BUILD)/$(TEST_OBJECTS)/%.o,$(TESTED))
	@rm -f $@
	@$(AR) rcsPT $@ $^

$(BUILD)/tests/%: $(BUILD)/$(TEST_OBJECTS)/tests/unit/%.o $(BUILD)/$(TEST_OBJECTS)/hutch.a
	@echo "  LINK  $@"
	@mkdir -p $(@D)
	@$(CC) $(or $(TARGET_LINK),$(SANITIZERS)) -o $@ $^ $(LIBRARIES) -lcmocka

$(BUILD)/tests/replay: $(patsubst %.c,$(BUILD)/sanitized/%.o,tests/fuzz/replay.c $(FUZZERS)) $(BUILD)/sanitized/hutch.a
	@echo "  LINK  $@"
	@mkdir -p $(@D)
	@$(CC) $(SANITIZERS) -Wl,--wrap=die,--wrap=connect -o $@ $^ $(LIBRARIES) -lcmocka

$(BUILD)/tests/guest: $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard tests/host/guest/*.c)) $(BUILD)/objects/shared.a
	@echo "  LINK  $@"
	@mkdir -p $(@D)
	@$(CC) -o $@ $^ -ljansson -pthread

$(BUILD)/tests/vcpus: $(BUILD)/objects/tests/e2e/kvm/x86/vcpus.o $(filter-out %/cli/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	@$(LINK)

$(BUILD)/fuzzing/%.o: %.c Makefile | $(LLHTTP)
	@mkdir -p $(@D)
	@clang $(LANGUAGE) -MMD -MP $(FUZZING) -c -o $@ $<

$(BUILD)/fuzzing/hutch.a: $(patsubst %.c,$(BUILD)/fuzzing/%.o,$(filter-out images/builtin.c,$(TESTED))) \
	$(BUILD)/objects/images/builtin.o
	@rm -f $@
	@$(AR) rcsPT $@ $^

$(BUILD)/fuzzer: $(patsubst %.c,$(BUILD)/fuzzing/%.o,tests/fuzz/main.c $(FUZZERS)) $(BUILD)/fuzzing/hutch.a
	@echo "  LINK  $@"
	@clang $(FUZZING) -Wl,--wrap=die,--wrap=connect -o $@ $^ $(LIBRARIES) -lcmocka

$(BUILD)/lint/%.checked: % $(filter %.sh %.bash,$(SCRIPTS))
	@mkdir -p $(@D)
	@shellcheck -x $<
	@touch $@

$(BUILD)/lint/images/builtin.ok: $(BUILD)/cache_names.h

$(BUILD)/lint/tests/projects/%.ok: PACKAGES += python3

$(BUILD)/lint/%.ok: %.c .clang-tidy tests/.clang-tidy | $(LLHTTP)
	@echo "  TIDY  $<"
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) -Werror -fsyntax-only -MMD -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy --quiet $< -- --target=$(TRIPLET) $(LANGUAGE) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@mv $@.log $@

$(BUILD)/objects/images/builtin.o $(BUILD)/sanitized/images/builtin.o: \
	$(BUILD)/cache_names.h $(BUILD)/initramfs.cpio

$(patsubst %,$(BUILD)/%/tests/unit/model_formats.o,objects sanitized fuzzing): $(wildcard images/agents/formats/*)

# The binary knows which entries of the cache go with it. The file changes only when they do.
$(BUILD)/cache_names.h: FORCE
	@mkdir -p $(@D)
	@kernel=$$(kernel-config/build --name) && image=$$(images/build --name) && agents=$$(images/agents/build --name) && \
		printf '#define CACHE_%s_NAME "%s"\n' KERNEL "$$kernel" IMAGE "$$image" AGENTS "$$agents" >$@.$$$$ && \
		{ cmp -s $@.$$$$ $@ || cp $@.$$$$ $@; rm $@.$$$$; }

$(BUILD)/sysroot: scripts/sysroot
	@mkdir -p $(@D)
	@entry=$$(scripts/sysroot) && ln -sfn "$$entry" $@

$(BUILD)/llhttp: scripts/llhttp | $(CROSS_PREREQUISITES)
	@mkdir -p $(@D)
	@entry=$$(scripts/llhttp) && rm -rf $@ && cp -r "$$entry" $@

-include $(shell find $(BUILD)/objects $(BUILD)/sanitized $(BUILD)/fuzzing $(BUILD)/lint -name '*.d' 2>/dev/null) $(BUILD)/imports.d
