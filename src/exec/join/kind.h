/* What a join gives. */
#pragma once

typedef enum {
    /* The left row's columns and then the right row's, for each pair that matches. */
    JOIN_INNER,
    JOIN_LEFT,   /* and for each left row without a match, with NULLs beside it */
    JOIN_RIGHT,  /* and the same for the right */
    JOIN_FULL,   /* and for both */
    JOIN_SINGLE, /* as JOIN_LEFT, but a left row's second match is an error: for a subquery that is used as a value */
    /* Each left row at most once. */
    JOIN_SEMI, /* those with a match */
    JOIN_ANTI, /* those without */
    JOIN_MARK, /* all, each followed by a boolean that says whether it has a match */
} JoinKind;
