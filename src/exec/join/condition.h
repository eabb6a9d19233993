/* A join's ON condition, taken apart for hashing. Its expressions are bound to one layout: the left side's columns, and
 * then the right side's.
 *
 * ON is split at its ANDs. An equality between an expression of one side and one of the other is a key (equality.h).
 * Every other term is a filter on one side, or on the joined pairs.
 *
 * If one of the terms is an OR whose alternatives can each be hashed, ON may become one condition for each alternative,
 * and each is joined by itself.
 *
 * Keys and one side's filters are evaluated on all of that side's rows. So a term that can fail, such as a cast, stays
 * a filter on the pairs if another term may be there to guard it. A plain equality or filter at the top of ON never
 * does.
 */
#pragma once

#include "expr/expr.h"

enum { LEFT_SIDE, RIGHT_SIDE };

/* The sides whose columns an expression reads. */
enum { READS_LEFT = 1 << LEFT_SIDE, READS_RIGHT = 1 << RIGHT_SIDE, READS_BOTH = READS_LEFT | READS_RIGHT };

typedef struct {
    const BoundExpr *sides[2]; /* of one type */
    bool null_matches;         /* the term means <=> */
    const char *name;          /* of the left one, for messages; may be NULL */
} JoinKey;

typedef struct {
    LIST_OF(JoinKey) keys;         /* with none, every pair of rows is a candidate */
    BoundList of_side[2], of_both; /* the other terms, by what they read */
} JoinCondition;

/* A pair matches if it meets any of them. */
typedef struct {
    JoinCondition *items;
    size_t count, capacity;
    /* Set if an alternative can fail on rows that the ones before it would have spared. It is ON as one condition, to
     * be used instead if that happens.
     */
    const JoinCondition *undivided;
} JoinConditions;

typedef enum {
    ALTERNATIVES_NONE,        /* ON stays one condition */
    ALTERNATIVES_DISJOINT,    /* no pair meets two of the conditions */
    ALTERNATIVES_OVERLAPPING, /* a pair may */
} Alternatives;

typedef struct {
    /* Binds a part of ON to the layout. */
    Status (*bind)(const BoundExpr **out, const void *context, const Expr *expr, bool is_condition, Error *error);
    const void *context;
    const ExprEnv *env;
    size_t left_count, column_count;
    Alternatives alternatives;
    Arena *arena;
} JoinBinder;

MUST_CHECK Status join_on_bind(JoinConditions *out, const JoinBinder *binder, const Expr *on, Error *error);
/* Of the binder, these two use only the counts and the arena. */
MUST_CHECK Status join_sides_read(unsigned *out, const JoinBinder *binder, const BoundExpr *expr, Error *error);
/* Makes a further term a key, if it is a plain equality between the sides. */
MUST_CHECK Status join_condition_try_key(bool *is_key, JoinCondition *condition, const JoinBinder *binder,
                                         const BoundExpr *term, Error *error);
/* Sets used[i] for each column of the layout that the condition reads. */
void join_condition_mark_columns(const JoinCondition *condition, bool *used);
