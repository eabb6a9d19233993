/* The SQL that a command line stands for. Both functions report their own failures; the caller frees *out. */
#pragma once

#include "arguments.h"

/* For `shoal sql`: its argument, its file or standard input. */
ExitCode script_read(char **out, const Arguments *arguments);
/* For the other commands: one statement on `table`, which is already SQL, or NULL if the operand is a folder of them.
 */
ExitCode script_compose(char **out, const Arguments *arguments, const char *table);
