/* Each takes the arguments after its name, and returns the exit status. */
#pragma once

int run_main(char **arguments);
int approve_main(char **arguments);
int log_main(char **arguments);
int policy_show_main(char **arguments);
int policy_check_main(char **arguments);
int policy_import_main(char **arguments);
