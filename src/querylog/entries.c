/* Holds a log of any length in bounded memory.
 *
 * Statements with the same tokens share one entry. Whenever the entries become too many, half of them are kept by
 * priority sampling (Duffield, Lund and Thorup, 2007): an entry's priority is its weight divided by a random number in
 * (0, 1], and those with the highest stay. A light one that stays then stands for those that went, and is given the
 * weight of the highest priority that was dropped. So heavy queries are kept exactly, and any kind of query keeps its
 * expected share of the weight.
 */
#include "querylog/entries.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"

enum { SLOT_COUNT = 1 << 16, MOST_TEXT_BYTES = 32 << 20, MOST_VIEWS = 1000, MOST_VIEW_BYTES = 16 << 20 };
/* Some logs round a short duration down to 0. */
static const double LEAST_RUN_WEIGHT = 0.01;

Status entries_init(QueryLog *log, Error *error)
{
    ALLOC(log->slots, SLOT_COUNT, log->arena, error);
    return arena_child(&log->texts, log->arena, error);
}

double entry_weight(const QueryLog *log, const LogEntry *entry)
{
    LoggedRuns runs = entry->runs;
    if (log->total.duration <= 0)
        return runs.count;
    double timed = runs.duration / log->total.duration * log->total.timed_count;
    return MAX(timed + runs.count - runs.timed_count, LEAST_RUN_WEIGHT * runs.count);
}

QueryExample entry_example(const LogEntry *entry)
{
    QueryExample example = {0};
    Text text = entry->statement.text;
    size_t size = 0, at = entry->own_start;
    for (; at < text.size && size < EXAMPLE_BYTES; at++) {
        bool is_blank = (uint8_t)text.data[at] <= ' ' || text.data[at] == '\x7F';
        if (!is_blank || (size && example.text[size - 1] != ' '))
            example.text[size++] = is_blank ? ' ' : text.data[at];
    }
    while (!text_is_utf8((Text){example.text, size}))
        size--;
    snprintf(example.text + size, sizeof example.text - size, "%s", at < text.size ? "..." : "");
    return example;
}

void entry_skip(QueryLog *log, LogEntry *entry, const char *reason)
{
    SkippedQueries *kind = log->skipped, *last = &log->skipped[MOST_SKIP_REASONS - 1];
    while (kind < last && kind->count && strncmp(kind->reason, reason, sizeof kind->reason - 1) != 0)
        kind++;
    if (!kind->count) {
        *kind = (SkippedQueries){.number = entry->number, .example = entry_example(entry)};
        snprintf(kind->reason, sizeof kind->reason, "%s", kind == last ? "of other faults" : reason);
    }
    kind->count += entry->is_skipped ? 0 : entry->runs.count;
    entry->is_skipped = true;
}

static uint32_t *find_slot(const QueryLog *log, uint64_t hash)
{
    size_t slot = hash % SLOT_COUNT;
    while (log->slots[slot] && log->entries.items[log->slots[slot] - 1].statement.hash != hash)
        slot = (slot + 1) % SLOT_COUNT;
    return &log->slots[slot];
}

static int by_priority(const void *a, const void *b)
{
    const LogEntry *x = a, *y = b;
    return COMPARE(y->priority, x->priority);
}

static int by_number(const void *a, const void *b)
{
    const LogEntry *x = a, *y = b;
    return x->number != y->number ? COMPARE(x->number, y->number) : COMPARE(x->statement.hash, y->statement.hash);
}

static Status copy_text(LogEntry *entry, Arena *arena, Error *error)
{
    Text *text = &entry->statement.text;
    NEED(text->data = arena_copy(arena, text->data, text->size), arena, error);
    return STATUS_OK;
}

static Status sample_entries(QueryLog *log, Error *error)
{
    LogEntry *entries = log->entries.items;
    for (size_t i = 0; i < log->entries.count; i++)
        entries[i].priority = entry_weight(log, &entries[i]) * 0x1p53 / (double)((random_next(&log->seed) >> 11) + 1);
    qsort(entries, log->entries.count, sizeof *entries, by_priority);
    size_t kept = 0;
    for (size_t bytes = 0; kept < MIN(log->entries.count, MOST_QUERIES) && bytes < MOST_TEXT_BYTES; kept++)
        bytes += entries[kept].statement.text.size;
    double threshold = kept < log->entries.count ? entries[kept].priority : 0;
    Arena old = *log->texts;
    Status status = STATUS_OK;
    *log->texts = arena_on(old.budget);
    memset(log->slots, 0, SLOT_COUNT * sizeof *log->slots);
    for (size_t i = 0; !status && i < kept; i++) {
        LoggedRuns *runs = &entries[i].runs;
        double scale = MAX(threshold / entry_weight(log, &entries[i]), 1);
        runs->count *= scale;
        runs->timed_count *= scale;
        runs->duration *= scale;
        *find_slot(log, entries[i].statement.hash) = (uint32_t)i + 1;
        status = copy_text(&entries[i], log->texts, error);
    }
    arena_release(&old);
    log->is_sampled |= kept < log->entries.count;
    log->entries.count = kept;
    return status;
}

static void add_runs(LoggedRuns *sum, LoggedRuns runs)
{
    sum->count += runs.count;
    sum->timed_count += runs.timed_count;
    sum->duration += runs.duration;
    sum->last_start_us = MAX(sum->last_start_us, runs.last_start_us);
}

static Status hold(QueryLog *log, LogEntry entry, Error *error)
{
    uint32_t *slot = find_slot(log, entry.statement.hash);
    add_runs(&log->total, entry.runs);
    if (entry.statement.text.size > MOST_QUERY_BYTES) {
        entry_skip(log, &entry, "it is over 1 MiB long");
    } else if (*slot) {
        add_runs(&log->entries.items[*slot - 1].runs, entry.runs);
    } else {
        TRY(copy_text(&entry, log->texts, error));
        PUSH(log->entries, log->arena, error, entry);
        *slot = (uint32_t)log->entries.count;
        if (log->entries.count >= 2 * (size_t)MOST_QUERIES || log->texts->size_bytes > 3 * (size_t)MOST_TEXT_BYTES)
            return sample_entries(log, error);
    }
    return STATUS_OK;
}

/* ---- Views, which later queries are read through ---- */

enum { MOST_NAME_BYTES = 256 };

/* Takes a.b.c, and hashes its last name. */
static uint64_t take_name(Lexeme *next, Text source)
{
    char name[MOST_NAME_BYTES] = "";
    while (next->kind == LEXEME_WORD || next->kind == LEXEME_NAME) {
        if (next->text.size < sizeof name)
            lexeme_spelling(name, *next);
        *next = lexeme_next(source, *next);
        if (!lexeme_is(*next, "."))
            break;
        *next = lexeme_next(source, *next);
    }
    return hash_name(name);
}

static CreatedView *find_view(const QueryLog *log, uint64_t name_hash)
{
    for (size_t i = 0; i < log->views.count; i++)
        if (log->views.items[i].name_hash == name_hash)
            return &log->views.items[i];
    return NULL;
}

/* Puts the definitions of the views that the statement names before it. */
static Status expand_views(LogEntry *entry, QueryLog *log, Buffer *text, Error *error)
{
    Text source = entry->statement.text;
    for (Lexeme next = lexeme_next(source, (Lexeme){0}); next.kind != LEXEME_END && text->size <= MOST_QUERY_BYTES;) {
        bool is_before_table = lexeme_is(next, "from join , using");
        next = lexeme_next(source, next);
        CreatedView *view = is_before_table ? find_view(log, take_name(&next, source)) : NULL;
        if (!view)
            continue;
        view->query.is_used = true;
        buffer_append(text, view->definition.data, view->definition.size);
        entry->statement.hash = hash_combine(entry->statement.hash, view->query.statement.hash);
    }
    if (text->size) {
        entry->own_start = text->size;
        buffer_append(text, source.data, source.size);
        entry->statement.text = buffer_view(text);
    }
    return buffer_check(text, error);
}

/* One that the log never reads must be read elsewhere, so it counts as a query. */
static Status retire_view(QueryLog *log, const CreatedView *view, Error *error)
{
    log->other_count += view->query.is_used ? view->query.runs.count : 0;
    return view->query.is_used ? STATUS_OK : hold(log, view->query, error);
}

/* Holds the entry as a view if it is a CREATE VIEW, and else as a query. */
static Status hold_created(QueryLog *log, LogEntry entry, Error *error)
{
    Text whole = entry.statement.text, source = {whole.data + entry.own_start, whole.size - entry.own_start};
    Lexeme next = lexeme_next(source, (Lexeme){0});
    while (lexeme_is(next, "create or replace alter temp temporary global secure"))
        next = lexeme_next(source, next);
    if (!lexeme_is(next, "view") || log->view_bytes + 2 * whole.size > MOST_VIEW_BYTES)
        return hold(log, entry, error);
    do
        next = lexeme_next(source, next);
    while (lexeme_is(next, "if not exists"));
    Text name = next.text;
    CreatedView added = {.name_hash = take_name(&next, source), .query = entry};
    name.size = (size_t)(next.text.data - name.data);
    Text columns = {next.text.data, 0};
    bool has_columns = lexeme_is(next, "(");
    for (; next.kind != LEXEME_END && !lexeme_is(next, "as"); next = lexeme_next(source, next))
        if (has_columns && !columns.size && lexeme_is(next, ")"))
            columns.size = (size_t)(next.text.data + 1 - columns.data);
    CreatedView *view = find_view(log, added.name_hash);
    if (view && view->query.statement.hash == entry.statement.hash) {
        add_runs(&view->query.runs, entry.runs);
        return STATUS_OK;
    }
    if (next.kind == LEXEME_END || (!view && log->views.count == MOST_VIEWS))
        return hold(log, entry, error);
    const char *body = next.text.data + next.text.size;
    NEED(added.definition.data =
             arena_printf(log->arena, "WITH VIEW %.*s %.*s AS (%.*s %.*s) ", TEXT_ARG(name), TEXT_ARG(columns),
                          (int)entry.own_start, whole.data, (int)(whole.data + whole.size - body), body),
         log->arena, error);
    added.definition = text_of(added.definition.data);
    log->view_bytes += 2 * whole.size;
    TRY(copy_text(&added.query, log->arena, error));
    if (!view) {
        PUSH(log->views, log->arena, error, added);
        return STATUS_OK;
    }
    TRY(retire_view(log, view, error));
    *view = added;
    return STATUS_OK;
}

Status entries_add(QueryLog *log, LoggedStatement statement, LoggedRuns runs, Error *error)
{
    LogEntry entry = {.statement = statement, .number = log->number, .runs = runs};
    if (statement.kind == LOGGED_OTHER) {
        log->other_count += runs.count;
        return STATUS_OK;
    }
    log->not_utf8_count += text_is_utf8(statement.text) ? 0 : runs.count;
    Buffer text = buffer_on(log->arena->budget);
    bool is_created = lexeme_is(lexeme_next(statement.text, (Lexeme){0}), "create");
    Status status =
        log->views.count && statement.kind == LOGGED_QUERY ? expand_views(&entry, log, &text, error) : STATUS_OK;
    if (!status)
        status = is_created ? hold_created(log, entry, error) : hold(log, entry, error);
    buffer_release(&text);
    return status;
}

Status entries_finish(QueryLog *log, Error *error)
{
    for (size_t i = 0; i < log->views.count; i++)
        TRY(retire_view(log, &log->views.items[i], error));
    if (!log->entries.count)
        return STATUS_OK;
    TRY(sample_entries(log, error));
    qsort(log->entries.items, log->entries.count, sizeof *log->entries.items, by_number);
    return STATUS_OK;
}
