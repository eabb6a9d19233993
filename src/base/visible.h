/* Text as people may be shown it. Control characters, those that reorder text, and bytes that are not UTF-8 would drive
 * a terminal or disguise what is shown, so they become escapes such as \n, \u001b and \xff.
 */
#pragma once

#include "base/buffer.h"

/* Gives the width that the text takes on a terminal. */
size_t append_visible(Buffer *out, Text text);
/* Whether it needs no escape. */
bool text_is_visible(Text text);
