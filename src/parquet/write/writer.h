/* Writes Parquet files. A column of a row group is encoded by itself, on any thread, into bytes plus metadata; a file
 * is then put together from such columns, or from row groups copied out of other files.
 */
#pragma once

#include "column/dictionary.h"
#include "parquet/read/reader.h"

typedef struct {
    Codec codec;
    /* Also the delta and byte-stream-split encodings, where they are smaller than plain or a dictionary. */
    bool compact;
    /* Stores every void field. Otherwise, as Delta asks, one is stored only where leaving it out would lose the shape
     * of what holds it: as an element, key or value, or when its struct would be left empty.
     */
    bool keep_void;
    DictionaryUse dictionaries;
    const bool *filtered_leaves; /* NULL, or for each leaf of the schema whether it gets bloom filters. Borrowed */
    KeyValueList footer_keys;    /* borrowed */
    int64_t most_group_rows;     /* 0 for no limit. Whoever divides rows into row groups has to keep to it */
} ParquetWriteOptions;

/* Power BI's Direct Lake makes a segment of each row group, and loads a column fastest from a dictionary. So files for
 * it get more dictionaries, and also row groups that are large and even.
 */
static inline bool parquet_is_for_direct_lake(const ParquetWriteOptions *options)
{
    return options->dictionaries != DICTIONARY_IF_SMALLER;
}

/* How a schema is laid out in Parquet. Immutable, so threads and files may share it. */
typedef struct ParquetPlan ParquetPlan;

/* Borrows `schema`, whose names and field ids are the ones written. A struct without fields is STATUS_UNSUPPORTED. */
MUST_CHECK Status parquet_plan_new(const ParquetPlan **out, const Type *schema, ParquetWriteOptions options,
                                   Arena *arena, Error *error);

typedef struct EncodedChunk EncodedChunk;

/* One top-level column of one row group. It borrows nothing from the vector that it was made from. */
typedef struct {
    int64_t row_count;
    int64_t size_bytes; /* what it adds to a file, but for its share of the footer */
    size_t leaf_count;  /* type_leaf_count of the column, whether or not its void leaves are stored */
    const LeafStats *stats;
    EncodedChunk *chunks;
} EncodedColumn;

/* Rows before which every column of a row group begins a new page: ascending, over 0, and below the row count. */
typedef struct {
    const uint32_t *rows;
    size_t count;
} PageBreaks;

/* Encodes `values` (at least one row) as the schema's field number `column`. Many threads may call this at once.
 *
 * A primitive column is as dictionary_encode leaves it: coded on a sorted set, which becomes the dictionary page, or
 * flat, which is written without one. (Any other coded vector is put through dictionary_encode first.) The leaves of
 * a nested column, flat or coded, get their dictionaries here. A NULL in a field that is not nullable is
 * STATUS_INVALID. Only the result stays in `arena`.
 */
MUST_CHECK Status parquet_encode_column(EncodedColumn *out, const ParquetPlan *plan, size_t column,
                                        const Vector *values, PageBreaks breaks, Arena *arena, Error *error);

/* How a row group's rows are laid out. Zeroed leaves them as they are. */
typedef struct {
    uint32_t *order;  /* as vector_take wants it, or NULL */
    uint32_t *places; /* its inverse, where vector_place is the faster; else NULL */
    PageBreaks breaks;
    /* The leaves of the schema by which the rows then ascend, with NULLs first, the most significant leaf first. */
    LIST_OF(size_t) sorted_leaves;
} RowArrangement;

/* Chooses an arrangement before a row group is encoded. */
typedef struct {
    /* `columns` has one for each field of the schema. They are as dictionary_encode leaves them. */
    Status (*arrange)(const void *context, RowArrangement *out, const Vector *columns, size_t column_count,
                      const ParquetWriteOptions *options, Pool *pool, Arena *arena, Error *error);
    const void *context;
} RowGroupOrder;

/* Encodes batches of the plan's schema as one row group: *out gets a column for each field. The batches have at least
 * one row between them, and the result borrows nothing from them. `order` may be NULL.
 */
MUST_CHECK Status parquet_encode_row_group(const EncodedColumn **out, const ParquetPlan *plan, VectorList batches,
                                           const RowGroupOrder *order, Runtime *runtime, Arena *arena, Error *error);

/* About the bytes that `sample`, some rows taken from a column, add to a file; for comparing orders of the same rows.
 * It is charged `share` of its dictionary, which is not encoded. Only the leaves of a nested column count.
 */
MUST_CHECK Status parquet_estimate_bytes(double *out, const Vector *sample, double share,
                                         const ParquetWriteOptions *options, Arena *scratch, Error *error);

/* One file. It belongs to one thread at a time, and is of no use after a failure. */
typedef struct ParquetWriter ParquetWriter;

/* The writer lives in `arena`, and goes on allocating metadata from it. */
MUST_CHECK Status parquet_writer_new(ParquetWriter **out, const ParquetPlan *plan, Upload *upload, Arena *arena,
                                     Error *error);
/* Writes one row group: an encoded column for each field of the schema. They may be freed afterwards. */
MUST_CHECK Status parquet_writer_append(ParquetWriter *writer, const EncodedColumn *columns, Error *error);

/* Whether the file's row groups mean the same under the plan: the same fields in the same order, with the same names,
 * ids, repetition and physical and logical types, and no legacy calendar. Codecs may differ.
 */
bool parquet_can_splice(const ParquetPlan *plan, const ParquetFile *file);
/* Copies a row group of such a file, with its statistics and page indexes, in pieces of bounded size. Pages are not
 * decoded, but their headers must add up and their checksums match, or the result is STATUS_CORRUPT.
 */
MUST_CHECK Status parquet_writer_splice(ParquetWriter *writer, const ParquetFile *file, size_t row_group,
                                        Runtime *runtime, Error *error);
/* Writes a changed form of such a row group. There is a column for each field, and one without `chunks` is copied,
 * which needs the row group to keep its number of rows. The first `sorted_count` of its sorting columns must still
 * hold.
 */
MUST_CHECK Status parquet_writer_revise(ParquetWriter *writer, const ParquetFile *file, size_t row_group,
                                        const EncodedColumn *columns, size_t sorted_count, Runtime *runtime,
                                        Error *error);

/* The bytes written so far; after parquet_writer_finish, the size of the file. */
int64_t parquet_writer_size(const ParquetWriter *writer);
int64_t parquet_writer_row_count(const ParquetWriter *writer);
/* Writes the page indexes and the footer, and finishes the upload. A file may have no row groups. */
MUST_CHECK Status parquet_writer_finish(ParquetWriter *writer, Error *error);

/* A whole file from batches, in row groups bounded by rows and by the memory limit. */
typedef struct ParquetBatchWriter ParquetBatchWriter;

/* `order` may be NULL. The writer is released with `arena`. */
MUST_CHECK Status parquet_batch_writer_new(ParquetBatchWriter **out, const Type *schema, ParquetWriteOptions options,
                                           const RowGroupOrder *order, Upload *upload, Runtime *runtime, Arena *arena,
                                           Error *error);
/* Copies `rows`, a batch of the schema. */
MUST_CHECK Status parquet_batch_writer_add(ParquetBatchWriter *writer, const Vector *rows, Error *error);
/* Finishes the upload too. */
MUST_CHECK Status parquet_batch_writer_finish(ParquetBatchWriter *writer, int64_t *size_bytes, Error *error);

/* An upload that appends to `buffer`, for a file that is wanted in memory. */
MUST_CHECK Status parquet_upload_to_buffer(Upload **out, Buffer *buffer, Arena *arena, Error *error);
