/*
 * The processes that use an SQLite database in WAL mode share its index, the file NAME-shm, as
 * mapped memory. A guest has its own copy of those pages, so with locks alone two sides would still
 * damage the database. Each connection keeps two read locks for as long as it is open, one on the
 * database and one on the index. The host sees these as write locks, so that only one side has the
 * database at a time, and the other gets SQLITE_BUSY. The one on the index covers the time in which
 * a killed process has let go of the database, and the index's last pages are still on their way.
 *
 * See https://sqlite.org/walformat.html.
 */
#pragma once

#include "vmm/fs/lock_table.h"

/* Whether this read lock is one of those two. */
bool sqlite_needs_one_side(struct descriptors *descriptors, struct node *node,
			   const struct lock *lock);

/* SQLite goes by the size of such a file once it has locked another, so that is never cached. */
bool sqlite_is_journal(const char *name);
