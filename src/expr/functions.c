/* Finding a function by name, and fitting arguments to its signature. */
#include <stdio.h>

#include "expr/bound.h"
#include "expr/cast.h"

static const Function *const tables[] = {
    comparison_functions, conditional_functions, arithmetic_functions, interval_functions, math_functions,
    string_functions,     encoding_functions,    pattern_functions,    datetime_functions, datetime_text_functions,
    hash_functions,       array_functions,       map_functions,        variant_functions,  collation_functions,
    from_json_functions,  json_path_functions,
};

/* ---- Signatures ---- */

typedef struct {
    size_t least, most;
} Arity;

static Arity arity_of(const Function *function)
{
    const char *signature = function->signature;
    size_t least = strcspn(signature, "|.>"), letters = strcspn(signature, ".>") - (signature[least] == '|');
    return (Arity){.least = least, .most = strchr(signature, '.') ? SIZE_MAX : letters};
}

/* TYPE_VOID for a letter that stands for several types. */
static TypeId letter_type(char letter)
{
    static const char letters[] = "BildDTWsb";
    static const TypeId ids[] = {TYPE_BOOLEAN,   TYPE_INT,           TYPE_LONG,   TYPE_DOUBLE, TYPE_DATE,
                                 TYPE_TIMESTAMP, TYPE_TIMESTAMP_NTZ, TYPE_STRING, TYPE_BINARY};
    const char *found = strchr(letters, letter);
    return found ? ids[found - letters] : TYPE_VOID;
}

static bool casts_implicitly(const Type *from, const Type *to)
{
    return from->id == to->id || from->id == TYPE_VOID || from->id == TYPE_STRING ||
           (to->id == TYPE_STRING && !type_is_nested(from)) || (type_is_numeric(from) && type_is_numeric(to)) ||
           (type_is_temporal(from) && type_is_temporal(to));
}

typedef struct {
    char letter;
    TypeId first, last; /* these pass as they are */
    TypeId otherwise;   /* what others become; TYPE_VOID for nothing */
    const char *name;
} Family;

static const Family families[] = {
    {'n', TYPE_BYTE, TYPE_DECIMAL, TYPE_DOUBLE, "a number"},
    {'I', TYPE_BYTE, TYPE_LONG, TYPE_LONG, "an integer"},
    {'t', TYPE_STRING, TYPE_BINARY, TYPE_STRING, "a string or binary"},
    {'S', TYPE_TIMESTAMP, TYPE_TIMESTAMP_NTZ, TYPE_TIMESTAMP, "a timestamp"},
    {'a', TYPE_ARRAY, TYPE_ARRAY, TYPE_VOID, "an array"},
    {'m', TYPE_MAP, TYPE_MAP, TYPE_VOID, "a map"},
    {'*', TYPE_VOID, TYPE_MAP, TYPE_VOID, NULL},
    {'c', TYPE_VOID, TYPE_MAP, TYPE_VOID, NULL},
};

/* The array or map that a bare NULL stands for. */
static Status void_collection(const Type **out, TypeId id, Binder *binder)
{
    const Type *nothing = type_of(TYPE_VOID);
    return id == TYPE_ARRAY ? type_array(out, nothing, true, binder->arena, binder->error)
                            : type_map(out, nothing, nothing, true, binder->arena, binder->error);
}

Status node_coerce(BoundExpr *node, size_t index, char letter, Binder *binder)
{
    const Type *from = node->args[index]->type, *to = type_of(letter_type(letter));
    const Family *family = NULL;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        family = families[i].letter == letter ? &families[i] : family;
    if (family && from->id >= family->first && from->id <= family->last)
        return STATUS_OK;
    if (family && !family->otherwise && from->id == TYPE_VOID)
        TRY(void_collection(&to, family->first, binder));
    else if (family)
        to = type_of(family->otherwise);
    if (to->id == TYPE_VOID || !casts_implicitly(from, to) || (letter == 'I' && type_is_numeric(from)))
        return MISMATCH(binder, "argument %zu must be %s, not %s; CAST it if that is what you mean", index + 1,
                        family ? family->name : type_name(to).text, type_name(from).text);
    return bind_cast(&node->args[index], to, false, binder);
}

Status node_unify(BoundExpr *node, size_t first, size_t step, Binder *binder)
{
    const Type *common = type_of(TYPE_VOID);
    for (size_t i = first; i < node->arg_count; i += step)
        TRY(type_common(&common, common, node->args[i]->type, binder->arena, binder->error));
    for (size_t i = first; i < node->arg_count; i += step)
        TRY(bind_cast(&node->args[i], common, false, binder));
    return STATUS_OK;
}

static Status apply_signature(BoundExpr *node, Binder *binder)
{
    const char *signature = node->function->signature, *letter = signature;
    for (size_t i = 0; i < node->arg_count; i++) {
        letter += *letter == '|';
        if (node->args[i]->interval && !(node->function->flags & TAKES_INTERVALS))
            return REFUSE(binder, "an interval can't be used here; add it to a date or a timestamp");
        if (!(node->function->flags & TAKES_COLLATED) && (!node->function->definition || *letter != '*'))
            TRY(type_check_comparable(node->args[i]->type, "this", binder->error));
        TRY(node_coerce(node, i, *letter, binder));
        letter += letter[1] != '.';
    }
    if (strchr(signature, 'c'))
        TRY(node_unify(node, 0, 1, binder));
    char result = signature[strlen(signature) - 1];
    node->type = result == '0' ? node->args[0]->type : type_of(letter_type(result));
    return STATUS_OK;
}

Status bind_function(const BoundExpr **out, const Function *function, const BoundExpr *const *args, size_t count,
                     Binder *binder)
{
    BoundExpr node;
    TRY(node_init(&node, function, args, count, binder));
    TRY(apply_signature(&node, binder));
    if (function->definition)
        TRY(node_define(&node, function->definition, binder));
    if (function->bind)
        TRY(function->bind(&node, binder));
    return node_finish(out, node, binder);
}

/* ---- Names ---- */

static bool lists_name(const char *names, const char *name)
{
    size_t size = strlen(name);
    for (const char *at = names; size && (at = strstr(at, name)); at++)
        if ((at == names || at[-1] == ' ') && (!at[size] || at[size] == ' '))
            return true;
    return false;
}

typedef struct {
    char text[40];
    size_t distance;
} Suggestion;

static void consider_names(Suggestion *best, const char *names, const char *name)
{
    while (*names) {
        Suggestion next;
        size_t size = strcspn(names, " ");
        snprintf(next.text, sizeof next.text, "%.*s", (int)size, names);
        next.distance = names_distance(name, next.text);
        if (next.distance < best->distance && name_is_misspelling(name, next.text) && *names >= 'a' && *names <= 'z')
            *best = next;
        names += size + (names[size] == ' ');
    }
}

static Status reject_unknown_function(const char *name, Binder *binder)
{
    if (lists_name("count sum avg mean min max first last any_value count_if collect_list collect_set", name))
        return REJECT(binder, "INVALID_WHERE_CONDITION",
                      "the aggregate %s can be used only in SELECT, HAVING and ORDER BY, and not within another", name);
    if (lists_name("row_number rank dense_rank percent_rank cume_dist ntile lag lead nth_value", name))
        return REJECT(binder, "WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE",
                      "%s is a window function; add OVER (PARTITION BY ... ORDER BY ...)", name);
    if (lists_name("explode explode_outer posexplode posexplode_outer inline inline_outer", name))
        return REJECT(binder, "UNSUPPORTED_GENERATOR",
                      "%s makes rows, so it must be a whole column of a SELECT, or follow LATERAL VIEW", name);
    /* Spark has these, and each looks like a misspelling of a function that does something else. */
    if (lists_name("acosh asinh atanh current_path make_timestamp_ltz mode range stack "
                   "to_timestamp_ltz try_avg user",
                   name))
        return REJECT(binder, "UNRESOLVED_ROUTINE", "Shoal lacks the function `%s`; docs/expressions.md lists its own",
                      name);
    Suggestion best = {.distance = 3};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Function *function = tables[i]; function->names; function++)
            consider_names(&best, function->names, name);
    return REJECT(binder, "UNRESOLVED_ROUTINE", "there is no function `%s`; %s%s%s", name,
                  *best.text ? "did you mean " : "docs/expressions.md lists them all", best.text,
                  *best.text ? "?" : "");
}

static Status reject_argument_count(const char *name, Arity arity, size_t count, Binder *binder)
{
    char most[32] = "";
    if (arity.most != arity.least)
        snprintf(most, sizeof most, arity.most == SIZE_MAX ? " or more" : " to %zu", arity.most);
    return REJECT(binder, "WRONG_NUM_ARGS", "%s takes %zu%s argument%s, not %zu", name, arity.least, most,
                  arity.most == 1 ? "" : "s", count);
}

Status bind_call(const BoundExpr **out, const char *name, const BoundExpr *const *args, size_t count, Binder *binder)
{
    name = strcmp(name, "is null") == 0 ? "isnull" : name;
    Arity known = {.least = SIZE_MAX, .most = 0};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const Function *function = tables[i]; function->names; function++) {
            if (!lists_name(function->names, name))
                continue;
            Arity arity = arity_of(function);
            if (count >= arity.least && count <= arity.most)
                return bind_function(out, function, args, count, binder);
            known = (Arity){.least = MIN(known.least, arity.least), .most = MAX(known.most, arity.most)};
        }
    }
    return known.least == SIZE_MAX ? reject_unknown_function(name, binder)
                                   : reject_argument_count(name, known, count, binder);
}
