#include "scan/file_columns.h"

#include "expr/expr.h"
#include "store/path.h"

enum { FILE_PATH, FILE_NAME, FILE_SIZE, FILE_TIME, FACT_COUNT };

typedef struct {
    Source source;
    Source *input;
    SplitFiles files;
} FileColumnSource;

typedef struct {
    Stream stream;
    Stream *input;
    const Type *schema;
    Value facts[FACT_COUNT], input_name;
} FileColumnStream;

Status schema_with_file_columns(const Type **out, const Type *schema, Arena *arena, Error *error)
{
    const Field facts[FACT_COUNT] = {
        [FILE_PATH] = {.name = "file_path", .type = type_of(TYPE_STRING), .nullable = true},
        [FILE_NAME] = {.name = "file_name", .type = type_of(TYPE_STRING), .nullable = true},
        [FILE_SIZE] = {.name = "file_size", .type = type_of(TYPE_LONG), .nullable = true},
        [FILE_TIME] = {.name = "file_modification_time", .type = type_of(TYPE_TIMESTAMP), .nullable = true},
    };
    Field *fields = NULL;
    size_t count = schema->field_count;
    ALLOC(fields, count + FILE_COLUMN_COUNT, arena, error);
    copy_bytes(fields, schema->fields, count * sizeof *fields);
    fields[count] = (Field){.name = METADATA_COLUMN, .nullable = true};
    fields[count + 1] = (Field){.name = INPUT_FILE_COLUMN, .type = type_of(TYPE_STRING), .nullable = true};
    TRY(type_struct(&fields[count].type, facts, FACT_COUNT, arena, error));
    return type_struct(out, fields, count + FILE_COLUMN_COUNT, arena, error);
}

static Status next_with_file(Stream *stream, Vector *rows, Arena *arena, Error *error)
{
    const FileColumnStream *self = (const FileColumnStream *)stream;
    TRY(self->input->next(self->input, rows, arena, error));
    if (!rows->count)
        return vector_init(rows, self->schema, 0, arena, error);
    size_t own_count = self->schema->field_count - FILE_COLUMN_COUNT;
    const Type *type = self->schema->fields[own_count].type;
    Vector *columns = NULL, *facts = NULL;
    ALLOC(columns, self->schema->field_count, arena, error);
    ALLOC(facts, FACT_COUNT, arena, error);
    copy_bytes(columns, rows->children, own_count * sizeof *columns);
    for (size_t i = 0; i < FACT_COUNT; i++)
        TRY(vector_repeat(&facts[i], type->fields[i].type, self->facts[i], rows->count, arena, error));
    columns[own_count] = (Vector){.type = type, .count = rows->count, .children = facts};
    TRY(vector_repeat(&columns[own_count + 1], type_of(TYPE_STRING), self->input_name, rows->count, arena, error));
    *rows = (Vector){.type = self->schema, .count = rows->count, .children = columns};
    return STATUS_OK;
}

/* Spark leaves a "+" as it is. */
static Status encode_path(const char **out, const char *path, Arena *arena, Error *error)
{
    char *end = NULL;
    TRY(path_encode_uri(&path, path, arena, error));
    ALLOC(end, strlen(path) + 1, arena, error);
    for (*out = end; *path; end++) {
        bool is_plus = !strncmp(path, "%2B", 3);
        *end = (char)(is_plus ? '+' : *path);
        path += is_plus ? 3 : 1;
    }
    return STATUS_OK;
}

/* Both are URIs. As in Spark, a local one begins file:/, but file:/// in input_file_name() outside a table. */
static Status describe_file(FileColumnStream *self, const FoundFile *file, SplitFiles files, Arena *arena, Error *error)
{
    const char *prefix = store_traits(files.store, file->path)->uri_prefix, *encoded = NULL;
    Text root = path_root(file->path);
    TRY(encode_path(&encoded, file->path + root.size, arena, error));
    const char *uri = arena_printf(arena, "%s%.*s%s", prefix, TEXT_ARG(root), encoded);
    const char *long_uri = *prefix && !files.are_of_table ? arena_printf(arena, "%s//%s", prefix, encoded) : uri;
    NEED(uri && long_uri, arena, error);
    self->facts[FILE_PATH] = (Value){.text = text_of(uri)};
    self->facts[FILE_NAME] = (Value){.text = text_of(path_name(uri))};
    self->facts[FILE_SIZE] = (Value){.integer = file->size_bytes};
    if (__builtin_mul_overflow(file->modified_ms, 1000, &self->facts[FILE_TIME].integer))
        self->facts[FILE_TIME] = NULL_VALUE;
    self->input_name = (Value){.text = text_of(long_uri)};
    return STATUS_OK;
}

static Status open_with_file(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    const FileColumnSource *self = (const FileColumnSource *)source;
    FileColumnStream *stream = NULL;
    FoundFile file;
    ALLOC(stream, 1, arena, error);
    *stream = (FileColumnStream){.stream = {.next = next_with_file}, .schema = source->schema};
    TRY(self->files.file_of(&file, self->files.context, split, arena, error));
    TRY(describe_file(stream, &file, self->files, arena, error));
    *out = &stream->stream;
    return self->input->open(self->input, split, allow_coded, &stream->input, arena, error);
}

Status source_with_file_columns(Source **out, Source *input, SplitFiles files, Arena *arena, Error *error)
{
    FileColumnSource *self = NULL;
    ALLOC(self, 1, arena, error);
    *self = (FileColumnSource){
        .source = {.split_count = input->split_count, .open = open_with_file}, .input = input, .files = files};
    *out = &self->source;
    return schema_with_file_columns(&self->source.schema, input->schema, arena, error);
}
