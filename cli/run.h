/* hutch run. */
#pragma once

/* Takes the arguments after "run", and returns the exit status. */
int run_main(char **arguments);
