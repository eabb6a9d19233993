/* The inside of a ParquetWriter, for the two ways to add a row group: from encoded columns, and by splicing. */
#pragma once

#include "parquet/write/chunk.h"
#include "parquet/write/tail.h"

struct ParquetWriter {
    const ParquetPlan *plan;
    Upload *upload;
    Arena *arena;
    int64_t size_bytes, row_count;
    FileTail tail; /* of the row groups before the last */

    Arena *group_arena; /* holds what follows, of the last row group */
    RowGroup group;
    ChunkIndexes *indexes; /* for each chunk */
};

MUST_CHECK Status writer_put_bytes(ParquetWriter *writer, Text bytes, Error *error);
MUST_CHECK Status writer_begin_row_group(ParquetWriter *writer, int64_t row_count, Error *error);
/* Writes a bloom filter, header and all, for a chunk of the last row group. Call it only after all of those chunks,
 * since readers expect them to lie end to end.
 */
MUST_CHECK Status writer_put_bloom_filter(ParquetWriter *writer, size_t leaf, Text filter, Error *error);
/* Writes a chunk's bytes, and then does writer_end_chunk. */
MUST_CHECK Status writer_put_chunk(ParquetWriter *writer, const EncodedChunk *chunk, Error *error);
/* Records, in the last row group, the chunk whose bytes were just put. It copies what it needs. */
MUST_CHECK Status writer_end_chunk(ParquetWriter *writer, const EncodedChunk *chunk, Error *error);
