/* Writing trees as SQL. */
#include <math.h>

#include "column/value_text.h"
#include "expr/lexer.h"
#include "expr/window_tree.h"

void sql_format_name(const char *name, Buffer *out)
{
    Text text = text_of(name);
    Token token = lex_token(text, 0);
    bool is_bare = token.kind == TOKEN_WORD && token.text.size == text.size && !token_is_reserved(token);
    for (const char *c = name; *c; c++)
        is_bare &= !(*c & 0x80);
    if (is_bare)
        buffer_append_string(out, name);
    else
        buffer_append_backticked(out, name);
}

static void format_upper(const char *word, Buffer *out)
{
    for (; *word; word++)
        buffer_append_byte(out, *word >= 'a' && *word <= 'z' ? *word - 'a' + 'A' : *word);
}

/* Unlike type_format, this quotes field names. */
static void format_type(const Type *type, Buffer *out)
{
    if (!type_is_nested(type)) {
        format_upper(type_name(type).text, out);
        return;
    }
    buffer_append_string(out, type->id == TYPE_STRUCT ? "STRUCT<" : type->id == TYPE_MAP ? "MAP<" : "ARRAY<");
    for (size_t i = 0; i < type->field_count; i++) {
        buffer_append_string(out, i ? ", " : "");
        if (type->id == TYPE_STRUCT) {
            sql_format_name(type->fields[i].name, out);
            buffer_append_string(out, ": ");
        }
        format_type(type->fields[i].type, out);
    }
    buffer_append_byte(out, '>');
}

static void format_string(Text text, Buffer *out)
{
    buffer_append_byte(out, '\'');
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '\'' || c == '\\')
            buffer_append_byte(out, '\\');
        if ((uint8_t)c < ' ')
            buffer_printf(out, "\\u%04x", c);
        else
            buffer_append_byte(out, c);
    }
    buffer_append_byte(out, '\'');
}

static const char *number_suffix(const Type *type)
{
    static const char *const suffixes[TYPE_MAP + 1] = {
        [TYPE_BYTE] = "Y", [TYPE_SHORT] = "S", [TYPE_LONG] = "L", [TYPE_FLOAT] = "F", [TYPE_DOUBLE] = "D"};
    if (type->id == TYPE_DECIMAL && !type->scale)
        return "BD";
    return suffixes[type->id] ? suffixes[type->id] : "";
}

void sql_format_literal(const Type *type, Value value, Buffer *out)
{
    ValueText space;
    Text text = value_format(&space, type, value, NULL);
    if (value.is_null) {
        buffer_append_string(out, "NULL");
    } else if (type->id == TYPE_STRING) {
        format_string(text, out);
    } else if (type->id == TYPE_BINARY) {
        buffer_append_string(out, "X'");
        for (size_t i = 0; i < text.size; i++)
            buffer_printf(out, "%02X", (uint8_t)text.data[i]);
        buffer_append_byte(out, '\'');
    } else if (type->id >= TYPE_DATE) {
        format_type(type, out);
        buffer_printf(out, " '%s%s'", space.text, type->id == TYPE_TIMESTAMP ? "Z" : "");
    } else if (type_is_floating(type) && !isfinite(value.real)) {
        buffer_printf(out, "CAST('%s' AS %s)", space.text, type->id == TYPE_FLOAT ? "FLOAT" : "DOUBLE");
    } else {
        buffer_printf(out, "%s%s", space.text, number_suffix(type));
    }
}

static void format_interval(const Expr *expr, Buffer *out)
{
    static const Type seconds = {.id = TYPE_DECIMAL, .precision = 19, .scale = 6};
    ValueText space;
    if (strcmp(expr->name, "second") == 0) {
        value_format(&space, &seconds, (Value){.decimal = expr->value.integer}, NULL);
    } else {
        int64_t unit = strcmp(expr->name, "day") == 0 ? MICROS_PER_DAY : 1;
        value_format(&space, type_of(TYPE_LONG), (Value){.integer = expr->value.integer / unit}, NULL);
    }
    buffer_printf(out, "INTERVAL '%s' ", space.text);
    format_upper(expr->name, out);
}

/* Appends `before` and then the expression. */
static void format_after(const char *before, const Expr *expr, Buffer *out)
{
    buffer_append_string(out, before);
    expr_format(expr, out);
}

static void format_list(const Expr *expr, size_t first, Buffer *out)
{
    for (size_t i = first; i < expr->arg_count; i++)
        format_after(i > first ? ", " : "", expr->args[i], out);
    buffer_append_byte(out, ')');
}

static void format_infix(const Expr *expr, Buffer *out)
{
    const char *third = expr_is_operator(expr, "between") ? "and" : strstr(expr->name, "like") ? "escape" : expr->name;
    expr_format(expr->args[0], out);
    for (size_t i = 1; i < expr->arg_count; i++) {
        buffer_append_byte(out, ' ');
        format_upper(i == 1 ? expr->name : third, out);
        format_after(" ", expr->args[i], out);
    }
}

static void format_operator(const Expr *expr, Buffer *out)
{
    const Expr *first = expr->args[0];
    if (expr_is_operator(expr, "[]")) {
        expr_format(first, out);
        format_after("[", expr->args[1], out);
        buffer_append_byte(out, ']');
        return;
    }
    buffer_append_byte(out, '(');
    if (expr_is_operator(expr, "is null")) {
        expr_format(first, out);
        buffer_append_string(out, " IS NULL");
    } else if (expr_is_operator(expr, "not") && expr_is_operator(first, "is null")) {
        expr_format(first->args[0], out);
        buffer_append_string(out, " IS NOT NULL");
    } else if (expr_is_operator(expr, "in")) {
        expr_format(first, out);
        buffer_append_string(out, " IN (");
        format_list(expr, 1, out);
    } else if (expr->arg_count == 1) {
        format_upper(expr->name, out);
        format_after(" ", first, out);
    } else {
        format_infix(expr, out);
    }
    buffer_append_byte(out, ')');
}

static void format_call(const Expr *expr, Buffer *out)
{
    buffer_printf(out, "%s(%s", expr->name, expr->is_distinct ? "DISTINCT " : "");
    bool takes_unit = strcmp(expr->name, "timestampadd") == 0 || strcmp(expr->name, "timestampdiff") == 0;
    bool has_unit = takes_unit && expr->arg_count == 3 && expr->args[0]->kind == EXPR_LITERAL &&
                    expr->args[0]->type->id == TYPE_STRING;
    if (has_unit)
        buffer_printf(out, "%.*s, ", TEXT_ARG(expr->args[0]->value.text));
    format_list(expr, has_unit, out);
    if (expr->filter) {
        format_after(" FILTER (WHERE ", expr->filter, out);
        buffer_append_byte(out, ')');
    }
}

static void format_case(const Expr *expr, Buffer *out)
{
    buffer_append_string(out, "CASE");
    for (size_t i = 0; i < expr->arg_count; i++)
        format_after(i % 2 ? " THEN " : i + 1 < expr->arg_count ? " WHEN " : " ELSE ", expr->args[i], out);
    buffer_append_string(out, " END");
}

static void format_subquery(const Expr *expr, Buffer *out)
{
    if (expr->arg_count) {
        format_after("(", expr->args[0], out);
        buffer_printf(out, " IN (%.*s))", TEXT_ARG(expr->value.text));
    } else {
        buffer_printf(out, "%s(%.*s)", expr->name ? "EXISTS " : "", TEXT_ARG(expr->value.text));
    }
}

static void format_path(const Expr *expr, Buffer *out)
{
    for (size_t i = 0; i < expr->path.count; i++) {
        buffer_append_string(out, i ? "." : "");
        sql_format_name(expr->path.items[i], out);
    }
    if (expr->kind == EXPR_STAR)
        buffer_append_string(out, expr->path.count ? ".*" : "*");
}

static void format_window(const Expr *expr, Buffer *out)
{
    Expr call = window_call(expr);
    format_call(&call, out);
    format_after(expr->ignores_nulls ? " IGNORE NULLS OVER " : " OVER ", window_of(expr), out);
}

static void format_window_part(const Expr *part, Buffer *out)
{
    if (part->path.count) {
        format_path(part, out);
    } else if (part_is(part, "OVER")) {
        buffer_append_byte(out, '(');
        for (size_t i = 0, written = 0; i < part->arg_count; i++)
            if (part->args[i]->arg_count)
                format_after(written++ ? " " : "", part->args[i], out);
        buffer_append_byte(out, ')');
    } else if (part_is(part, "ROWS") || part_is(part, "RANGE")) {
        buffer_append_string(out, part->name);
        format_after(" BETWEEN ", part->args[0], out);
        format_after(" AND ", part->args[1], out);
    } else if (part_is(part, "PARTITION BY") || part_is(part, "ORDER BY")) {
        buffer_append_string(out, part->name);
        for (size_t i = 0; i < part->arg_count; i++)
            format_after(i ? ", " : " ", part->args[i], out);
    } else {
        if (part->arg_count)
            expr_format(part->args[0], out);
        buffer_printf(out, "%s%s", part->arg_count ? " " : "", part->name);
    }
}

void expr_format(const Expr *expr, Buffer *out)
{
    switch (expr->kind) {
    case EXPR_LITERAL:
        sql_format_literal(expr->type, expr->value, out);
        break;
    case EXPR_TYPED:
        format_type(expr->type, out);
        buffer_append_byte(out, ' ');
        format_string(expr->value.text, out);
        break;
    case EXPR_INTERVAL:
        format_interval(expr, out);
        break;
    case EXPR_COLUMN:
    case EXPR_STAR:
        format_path(expr, out);
        break;
    case EXPR_PARAMETER:
        buffer_append_byte(out, ':');
        sql_format_name(expr->name, out);
        break;
    case EXPR_OPERATOR:
        format_operator(expr, out);
        break;
    case EXPR_CALL:
        format_call(expr, out);
        break;
    case EXPR_CAST:
        format_upper(expr->name, out);
        format_after("(", expr->args[0], out);
        buffer_append_string(out, " AS ");
        format_type(expr->type, out);
        buffer_append_byte(out, ')');
        break;
    case EXPR_FIELD:
    case EXPR_ALIAS:
        expr_format(expr->args[0], out);
        buffer_append_string(out, expr->kind == EXPR_FIELD ? "." : " AS ");
        sql_format_name(expr->name, out);
        break;
    case EXPR_CASE:
        format_case(expr, out);
        break;
    case EXPR_SUBQUERY:
        format_subquery(expr, out);
        break;
    case EXPR_WINDOW:
        format_window(expr, out);
        break;
    case EXPR_WINDOW_PART:
        format_window_part(expr, out);
        break;
    case EXPR_COMPUTED:
        expr_format(expr->query, out);
        break;
    }
}

Status expr_text(const char **out, const Expr *expr, Arena *arena, Error *error)
{
    Buffer buffer = buffer_on(arena->budget);
    Text text = {0};
    expr_format(expr, &buffer);
    Status status = buffer_take_text(&buffer, &text, arena, error);
    buffer_release(&buffer);
    *out = text.data;
    return status;
}

void expr_locate_error(const Expr *expr, Budget *budget, Error *error)
{
    enum { SHOWN_BYTES = 80 };
    if (expr->place.is_in_script && !error->line) {
        error->line = expr->place.line;
        error->column = expr->place.column;
    }
    /* The place within a subquery is enough. Those of many around it would push the cause out of the message. */
    if (expr->kind == EXPR_SUBQUERY && text_starts_with(text_of(error->message), "line "))
        return;
    Buffer buffer = buffer_on(budget);
    expr_format(expr, &buffer);
    Text text = {buffer.data, MIN(buffer.size, SHOWN_BYTES)};
    while (text.size && text.size < buffer.size && (text.data[text.size] & 0xc0) == 0x80)
        text.size--;
    const char *rest = text.size < buffer.size ? "..." : "";
    if (expr->place.line)
        error_add_context(error, "line %u, column %u, in %.*s%s", expr->place.line, expr->place.column, TEXT_ARG(text),
                          rest);
    else
        error_add_context(error, "in %.*s%s", TEXT_ARG(text), rest);
    buffer_release(&buffer);
}

Status expr_output_name(const char **out, const Expr *expr, Arena *arena, Error *error)
{
    /* As in Spark, a cast of a column keeps the column's name. */
    const Expr *inner = expr;
    while (inner->kind == EXPR_CAST)
        inner = inner->args[0];
    if (inner->kind == EXPR_COLUMN)
        *out = inner->path.items[inner->path.count - 1];
    else if (inner->kind == EXPR_FIELD || inner->kind == EXPR_ALIAS)
        *out = inner->name;
    else
        return expr_text(out, expr, arena, error);
    return STATUS_OK;
}
