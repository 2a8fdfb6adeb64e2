/* Which folders may be a workspace. */
#pragma once

/* The real path of `given`, to be freed. Dies if sharing that folder would break a promise. */
char *workspace_resolve(const char *given);
