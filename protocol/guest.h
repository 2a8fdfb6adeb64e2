/*
 * What the host and guest-init agree on. They are built together, so this has no version.
 * The host trusts nothing that comes back.
 */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

/* The guest's network, from the range set aside for benchmarks, which no LAN should use. */
#define GUEST_ADDRESS 0xc6120002U /* 198.18.0.2 */
#define GUEST_ROUTER 0xc6120001U  /* 198.18.0.1, also the name server */
#define GUEST_NETMASK 0xfffffffcU
#define GUEST_NAMES_BASE 0xc6130000U /* 198.19.0.0/16: one address for each allowed name */
#define GUEST_MTU 65520

#define GUEST_FS_TAG "hutch"
/* The workspace's name in the root of the file server. */
#define GUEST_WORKSPACE_SHARE "workspace"

#define GUEST_NO_WORKSPACE "/run/hutch-empty" /* where an empty folder stands in for it */

#define GUEST_USER "hutch"
#define GUEST_HOME "/home/" GUEST_USER
#define GUEST_ZONES "/usr/share/zoneinfo"
#define GUEST_CA_BUNDLE "/etc/ssl/certs/ca-certificates.crt"

/* The variables by which programs find a file of authorities. */
#define GUEST_CA_VARIABLES                                                                      \
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT", \
		"REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO",                     \
		"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "DENO_CERT",                              \
		"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HEX_CACERTS_PATH", "NIX_SSL_CERT_FILE"
#define GUEST_TRUST_FOLDER "/run/hutch-trust" /* which containers get too */
#define GUEST_KEYSTORE_NAME "/cacerts"	      /* there, for Java */
#define GUEST_TOOLS "/run/hutch-tools"	      /* guest-init, under its other names */
#define GUEST_LIBRARIES "/run/hutch-libraries"
#define GUEST_SSH_AGENT_SOCKET "/run/ssh-agent"
#define GUEST_READ_COMMAND "hutch-read"
#define GUEST_REFUSALS_COMMAND "hutch-refusals"
#define GUEST_COPY_COMMAND "hutch-copy"
#define GUEST_FILES_COMMAND "hutch-files" /* see guest-init/files.c */
#define GUEST_PORT_COMMAND "hutch-port"
#define GUEST_LAYER_COMMAND "hutch-layer"
#define GUEST_USER_COMMAND "hutch-user"
#define GUEST_MCP_COMMAND "hutch-mcp"
#define GUEST_MCP_PAGE_SIZE 32768 /* after this much, its read starts no further line */

/* Where a coding agent is. The scripts in images/agents know these too. */
#define GUEST_AGENT_PROGRAM "/opt/hutch-agent"
#define GUEST_AGENT_COMMANDS "/usr/local/bin"
#define GUEST_AGENT_PRESET "/run/hutch-agent/preset"
#define GUEST_AGENT_COMMON "/run/hutch-agent/common"

/* The guest connects once to each of these vsock ports. The first three carry that descriptor. */
enum guest_port {
	GUEST_PORT_STDIN,
	GUEST_PORT_STDOUT,
	GUEST_PORT_STDERR,
	GUEST_PORT_CONTROL,
	GUEST_PORT_COUNT,
};

/*
 * It connects to these as often as it likes, and to those from GUEST_STREAM_FIRST once, when told
 * to.
 */
enum {
	GUEST_SERVICE_SSH_AGENT = 100,
	GUEST_SERVICE_READ,
	GUEST_SERVICE_REFUSALS, /* the host sends text, and closes it */
	GUEST_SERVICE_END,
	GUEST_STREAM_FIRST = 1000,
};

#define GUEST_PORT_BASE 1024 /* added to all of them */

/* Messages on the control port. */
enum guest_message {
	/* From the guest. */
	GUEST_HELLO,   /* the system is up */
	GUEST_STARTED, /* the task runs */
	GUEST_NOTICE,  /* text: why the task could not start */
	GUEST_EXITED,  /* uint8_t: the exit status, after all output and writes */
	GUEST_PAUSE,   /* under start.pauses: all is ready for the task. The answer is the same. */

	/* From the host, after GUEST_HELLO. */
	GUEST_SEED,	     /* random bytes, which make a clone differ from the others */
	GUEST_CLOCK,	     /* struct timespec */
	GUEST_FILE,	     /* a path, a NUL and the content to put there */
	GUEST_USER_SETTINGS, /* the same for lines of a file in the home folder */
	GUEST_SPARE_FILE,    /* the same, unless the guest has a file there */
	GUEST_NOTE,	     /* the same, mounted there for an agent; it may come again */
	GUEST_ZONE,	     /* text: the file that /etc/localtime is to lead to */
	GUEST_HOST_NAME,     /* text */
	GUEST_AUTHORITIES,   /* certificates to trust, as PEM */
	GUEST_SHARE,	     /* its name in the file server, a NUL and where to mount it */
	GUEST_PLACE,	     /* the same for any path there, which replaces what the guest has */
	GUEST_IMAGE,	     /* the same for a file with a SquashFS */
	GUEST_LOCAL,	     /* text: a folder in the workspace to keep on the disk */
	GUEST_CACHE,   /* text: a further folder to keep with the caches; it may start with ~/ */
	GUEST_OWN,     /* text: the top of the folders above the workspace that the user owns */
	GUEST_PRELUDE, /* text: for the shell to run as the user before the task, if it can */
	GUEST_FOLDER,  /* text: where to start if it can, and not in the workspace; ~ is the home */
	GUEST_WORKDIR, /* text: where to go from there, or else fail */
	GUEST_ACCOUNT, /* text: USER[:GROUP] to run as, whatever start.as_root says; or nothing */
	GUEST_HOME_ALIAS, /* text: a further path for the home folder, unless it is taken */
	GUEST_VARIABLE,	  /* text: NAME=VALUE */
	GUEST_TOOL,	  /* a lent program, a NUL and a variable that holds if it can run */
	GUEST_PREFERENCE, /* the same, from task/preferences.h. Any variable wins over it. */
	GUEST_ARGUMENT,	  /* text */
	GUEST_START,	  /* struct guest_start */

	/* From the host, while the task runs. */
	GUEST_RESIZE,	 /* struct winsize */
	GUEST_REDRAW,	 /* the same, for a terminal that does not show what the task drew before */
	GUEST_SIGNAL,	 /* int */
	GUEST_HOST_EDIT, /* text: see edits.h */
	GUEST_FORWARD,	 /* struct guest_forward */
	GUEST_EXEC,	 /* struct guest_exec */

	/* From the host, on a further task's own control stream. Closing that ends the task. */
	/* struct guest_attach: new streams. The answer is GUEST_STARTED, and GUEST_EXITED again. */
	GUEST_ATTACH,
};

/* Messages on a stream to GUEST_SERVICE_READ. */
enum {
	GUEST_READ_PATH, /* from the guest: text */
	GUEST_READ_DATA,
	GUEST_READ_END, /* text: why it failed, or nothing */
};

enum guest_disk {
	GUEST_DISK_SCRATCH,
	GUEST_DISK_LASTING,
	GUEST_DISK_CACHES, /* it lasts, but all else on it is to be wiped */
};

/* What guest-init knows before it calls the host: a variable with these numbers, and commas. */
#define GUEST_BOOT_VARIABLE "hutch"

enum {
	GUEST_IMAGE_LIMIT = 8 /* of an image's files: its root, and the layers on that */
};

struct guest_boot {
	uint64_t disk; /* enum guest_disk. One that lasts is blank until the host has answered. */
	uint64_t uid;  /* the task's user */
	uint64_t gid;
	uint64_t is_saved;  /* as a snapshot, when it calls */
	uint64_t docker_ms; /* how long that may wait for dockerd, or 0 to go without */
	uint64_t image_sectors[GUEST_IMAGE_LIMIT]; /* of each file on the first disk, and then 0 */
};

/* A further task has four streams like the first's, and is set up over them in the same way. */
struct guest_exec {
	uint32_t first_stream;
};

struct guest_attach {
	uint32_t first_stream; /* of three */
};

struct guest_forward {
	uint32_t stream;
	uint32_t port; /* to join it to */
};

struct guest_start {
	uint32_t uid;
	uint32_t gid;
	uint32_t terminals; /* bit N: descriptor N is the terminal */
	uint32_t as_root;
	uint32_t has_docker;
	uint32_t has_ssh_agent;
	uint32_t may_ask;
	uint32_t pauses; /* so that the host can note the working set of a start */
};
