/* The process's running calls of the library, for what happens to a whole process: Ctrl-C, a fork and the exit. */
#pragma once

#include "engine.h"

/* When the module is imported. False without memory. */
bool calls_set_up(void);
/* Says which thread Python handles signals on. */
void calls_set_main_thread(unsigned long identity);

/* Every call that may take long lies between these two, which may nest and need no GIL. The interpreter's exit cancels
 * the call and waits for it. On the main thread, Ctrl-C cancels it too.
 */
Engine *call_begin(Engine *engine);
void call_end(Engine *engine, Engine *outer);

/* Python code that a statement calls lies between these two. If that code forked, leaving it ends the child, which
 * would otherwise go on to commit the parent's files or to delete them.
 */
pid_t call_enter_python(void);
void call_leave_python(pid_t process);
