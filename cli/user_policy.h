/* Adding a [project] section to the user's policy file. These die on failure. */
#pragma once

/* The caller frees these. The title reads back as just that folder. */
char *user_policy_path(void);
char *user_policy_title(const char *workspace);

/* "KEY = VALUE", spelled so that it reads back as just that. */
char *user_policy_line(const char *key, const char *value);

/* The rest of the file stays as it is. */
void user_policy_append(const char *path, const char *section);
