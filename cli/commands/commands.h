/* Each takes the arguments after its name, and returns the exit status. */
#pragma once

#include "base/util.h"

#define HUTCH_VERSION "0.1.0"

int init_main(char **arguments);
int run_main(char **arguments);
int diff_main(char **arguments);
int undo_main(char **arguments);
int apply_main(char **arguments);
int discard_main(char **arguments);

int create_main(char **arguments);
int start_main(char **arguments);
int exec_main(char **arguments);
int attach_main(char **arguments);
int output_main(char **arguments);
int wait_main(char **arguments);
int kill_main(char **arguments);
int cp_main(char **arguments);
int update_main(char **arguments);
int options_main(char **arguments);
int stop_main(char **arguments);
int reset_main(char **arguments);
int rm_main(char **arguments);
int ls_main(char **arguments);

int mcp_main(char **arguments);
int serve_main(char **arguments);
int approve_main(char **arguments);
int log_main(char **arguments);

int agent_ls_main(char **arguments);
int agent_install_main(char **arguments);
int agent_forget_main(char **arguments);

int policy_show_main(char **arguments);
int policy_check_main(char **arguments);
int policy_import_main(char **arguments);

int image_ls_main(char **arguments);
int image_pull_main(char **arguments);
int image_import_main(char **arguments);
int image_export_main(char **arguments);
int image_build_main(char **arguments);
int image_rm_main(char **arguments);
int prune_main(char **arguments);

int doctor_main(char **arguments);
