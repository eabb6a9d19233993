/* The table of storage options, for options.c alone. */
#pragma once

#include "store/options.h"

typedef enum {
    OPTION_SECRET = 1 << 0,
    OPTION_FLAG = 1 << 1,
    OPTION_DURATION = 1 << 2,
    OPTION_COUNT = 1 << 3,
    OPTION_POSITIVE = 1 << 4,   /* a number, at least 1 */
    OPTION_NAME_ONLY = 1 << 5,  /* its name is kept in place of its value */
    OPTION_GIVEN_ONLY = 1 << 6, /* its names are not looked for in the environment */
    OPTION_GIVES_WAY = 1 << 7,  /* when it is given, that is a way to sign in */
    OPTION_YIELDS = 1 << 8,     /* it is not read from the environment when a way to sign in is given */
    OPTION_PRIVATE = 1 << 9,    /* it is not handed to another process */
} OptionTrait;

typedef struct {
    size_t offset;   /* in StorageOptions. Of the rules for one member, the first that has a value wins */
    unsigned clouds; /* a bit for each Cloud */
    unsigned traits;
    const char *names[7];
    const char *variable;       /* one more, without a prefix */
    const char *const *choices; /* the values that it takes, ending with NULL; a flag takes these too */
    const char *refusal;        /* of a flag that Shoal can't honour when it is on: why, and the remedy */
    const char *value_prefix;   /* the rule holds only for values that begin so */
} OptionRule;

/* It ends with a rule for no cloud. */
extern const OptionRule OPTION_RULES[];
