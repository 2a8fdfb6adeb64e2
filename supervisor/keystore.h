/* Java reads no PEM file, so it gets the same authorities in a form of its own. */
#pragma once

#include "base/alloc.h"

/* Appends a JKS file that trusts these certificates, under Java's usual password. */
void keystore_from_pem(const char *pem, struct buffer *store);
