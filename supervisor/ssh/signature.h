/* SSH's public keys and signatures, with OpenSSL doing the arithmetic. */
#pragma once

#include "supervisor/ssh/bytes.h"

/* For Ed25519, ECDSA, and RSA with SHA-2. */
bool signature_verify(struct bytes key, struct bytes signature, struct bytes data);

/* As ssh-keygen -l prints it. The caller frees it. */
char *signature_fingerprint(struct bytes key);
