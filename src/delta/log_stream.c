/* The files are cut into pieces, which are read in waves. A wave is as many pieces as its reservation has room for.
 * They are read and parsed in parallel, visited in order, and then freed.
 *
 * A piece of JSON is the lines that begin within a range of bytes. A Parquet file is one piece. If it is alone in its
 * wave, because it is large or the only one, it is not held whole but visited a batch at a time.
 */
#include "delta/log_stream.h"

#include "base/hash.h"
#include "base/reservation.h"
#include "delta/replay.h"
#include "store/path.h"
#include "store/requests.h"

enum {
    PIECE_BYTES = 512 << 10,
    OVERLAP_BYTES = 16 << 10, /* read beyond a piece, in the hope that its last line ends there */
    MOST_WAVE_PIECES = 512,
    /* About the memory that a byte of a file takes once it is parsed. */
    JSON_GROWTH = 5,
    PARQUET_GROWTH = 24,
    PIECES_PER_THREAD = 2,
    REMOTE_PIECES = 32, /* a remote store is fast only when it is asked for much at once */
};

typedef struct {
    const LogFile *file;
    const char *sidecar_path; /* NULL for `file` itself */
    int64_t size_bytes;       /* negative until it is known */
} StreamFile;

typedef LIST_OF(StreamFile) StreamFileList;

typedef struct {
    LogPiece piece;
    int64_t start, end, file_bytes;
    bool is_json;
} WavePiece;

typedef struct {
    const DeltaTable *table;
    CheckpointColumns columns;
    PieceVisitor visit;
    void *context;
    StreamFileList sidecars;
    LIST_OF(WavePiece) wave;
    Reservation *reservation;
    bool reads_ahead;
    size_t lane_count, request_lane_count; /* the second is for small Parquet files, which `expect` doesn't cover */
    Arena *lanes, *wave_arena, *arena;
} LogStream;

/* With the byte before the piece, which tells whether a line begins at its start. */
static int64_t first_read_byte(const WavePiece *piece)
{
    return MAX(piece->start - 1, 0);
}

static int64_t first_read_bytes(const WavePiece *piece)
{
    return MIN(piece->end + OVERLAP_BYTES, piece->file_bytes) - first_read_byte(piece);
}

static Status read_more(Buffer *bytes, const WavePiece *piece, int64_t size_bytes, Store *store, Error *error)
{
    char *room = buffer_reserve(bytes, (size_t)size_bytes + 1);
    NEED(room, bytes, error);
    TRY(store->read(store, piece->piece.path, first_read_byte(piece) + (int64_t)bytes->size, (size_t)size_bytes, room,
                    error));
    room[size_bytes] = '\0';
    bytes->size += (size_t)size_bytes;
    return STATUS_OK;
}

static Status read_lines(Text *out, Buffer *bytes, WavePiece *piece, Store *store, Error *error)
{
    *out = (Text){0};
    TRY(read_more(bytes, piece, first_read_bytes(piece), store, error));
    size_t own_bytes = (size_t)(piece->end - first_read_byte(piece)), begin = 0;
    if (piece->start) {
        const char *newline = memchr(bytes->data, '\n', own_bytes - 1);
        if (!newline)
            return STATUS_OK;
        begin = (size_t)(newline - bytes->data) + 1;
    } else {
        piece->piece.head_hash = hash_text((Text){bytes->data, MIN(bytes->size, COMMIT_HEAD_BYTES)});
    }
    while (own_bytes) {
        const char *newline = memchr(bytes->data + own_bytes - 1, '\n', bytes->size - own_bytes + 1);
        int64_t left_bytes = piece->file_bytes - first_read_byte(piece) - (int64_t)bytes->size;
        if (newline || !left_bytes) {
            *out = (Text){bytes->data + begin, (newline ? (size_t)(newline - bytes->data) : bytes->size) - begin};
            break;
        }
        TRY(read_more(bytes, piece, MIN(left_bytes, (int64_t)bytes->size), store, error));
    }
    return STATUS_OK;
}

static Status read_json(WavePiece *piece, Store *store, Buffer *bytes, Arena *arena, Error *error)
{
    Text lines;
    Actions *actions = &piece->piece.actions;
    TRY(read_lines(&lines, bytes, piece, store, error));
    TRY_IN(actions_parse(actions, lines, arena, error), error, "%s", piece->piece.path);
    if (piece->piece.file->kind == LOG_COMPACTION)
        TRY_IN(actions_check_reconciled(actions, arena, error), error, "%s", piece->piece.path);
    return STATUS_OK;
}

static Status read_piece(void *context, size_t item, size_t lane, Error *error)
{
    const LogStream *stream = context;
    WavePiece *piece = &stream->wave.items[item];
    Arena *arena = &stream->lanes[lane];
    TRY(runtime_check(stream->table->runtime, error));
    if (!piece->is_json)
        return checkpoint_read(&piece->piece.actions, stream->table, piece->piece.path, stream->columns, arena, error);
    Buffer bytes = buffer_on(arena->budget);
    Status status = read_json(piece, stream->table->store, &bytes, arena, error);
    buffer_release(&bytes);
    return status;
}

static Status visit_piece(LogStream *stream, const LogPiece *piece, Error *error)
{
    for (size_t i = 0; piece->file->kind == LOG_CHECKPOINT && i < piece->actions.sidecars.count; i++) {
        StreamFile sidecar = {.file = piece->file, .size_bytes = -1};
        TRY(checkpoint_sidecar_path(&sidecar.sidecar_path, stream->table, piece->actions.sidecars.items[i],
                                    stream->arena, error));
        PUSH(stream->sidecars, stream->arena, error, sidecar);
    }
    return stream->visit(stream->context, piece, error);
}

static Status visit_batch(void *context, const Actions *actions, Error *error)
{
    LogStream *stream = context;
    LogPiece *piece = &stream->wave.items[0].piece;
    piece->actions = *actions;
    piece->is_last = false;
    TRY(visit_piece(stream, piece, error));
    piece->is_first = false;
    return STATUS_OK;
}

static Status run_wave(LogStream *stream, Error *error)
{
    const DeltaTable *table = stream->table;
    const WavePiece *pieces = stream->wave.items;
    size_t count = stream->wave.count;
    if (count == 1 && !pieces->is_json)
        return checkpoint_visit(table, pieces->piece.path, stream->columns, visit_batch, stream, error);
    for (size_t i = 0; stream->reads_ahead && count > 1 && i < count; i++)
        if (pieces[i].is_json)
            table->store->expect(table->store, pieces[i].piece.path, first_read_byte(&pieces[i]),
                                 first_read_bytes(&pieces[i]));
    int64_t size_bytes = 0;
    for (size_t i = 0; i < count; i++)
        size_bytes += MIN(pieces[i].file_bytes, TIB);
    size_t lanes = pieces->is_json ? stream->lane_count
                                   : transfer_lanes(table->store, table->path, table->runtime, count, size_bytes);
    TRY(requests_run(table->runtime, count, MIN(lanes, stream->request_lane_count), read_piece, stream, error));
    for (size_t i = 0; i < count; i++)
        TRY(visit_piece(stream, &pieces[i].piece, error));
    return STATUS_OK;
}

/* A compaction is not cut, since it has to be checked as a whole. */
static Status cut_piece(WavePiece *out, const LogStream *stream, StreamFile *file, int64_t start, Error *error)
{
    const char *path =
        file->sidecar_path ? file->sidecar_path : log_path(stream->wave_arena, stream->table, file->file->name);
    NEED(path, stream->wave_arena, error);
    bool is_json = text_ends_with(text_of(path), ".json");
    StoreEntry entry = {.size_bytes = file->size_bytes};
    if (entry.size_bytes < 0)
        TRY(stream->table->store->stat(stream->table->store, path, &entry, error));
    int64_t size_bytes = file->size_bytes = entry.size_bytes;
    int64_t end = is_json && file->file->kind != LOG_COMPACTION ? MIN(start + PIECE_BYTES, size_bytes) : size_bytes;
    *out = (WavePiece){.piece = {.file = file->file, .path = path, .is_first = !start, .is_last = end == size_bytes},
                       .start = start,
                       .end = end,
                       .file_bytes = size_bytes,
                       .is_json = is_json};
    return STATUS_OK;
}

static size_t piece_memory_bytes(const WavePiece *piece)
{
    return (size_t)MIN(piece->end - piece->start, TIB) * (piece->is_json ? JSON_GROWTH : PARQUET_GROWTH);
}

static size_t reserve_wave(const LogStream *stream, const WavePiece *first)
{
    size_t piece_count = MAX(stream->lane_count * PIECES_PER_THREAD, stream->reads_ahead ? REMOTE_PIECES : 0);
    size_t wanted_bytes = MAX(piece_count * PIECE_BYTES * JSON_GROWTH, stream->lane_count * piece_memory_bytes(first));
    return reservation_share(stream->reservation, 0, wanted_bytes);
}

static Status stream_files(LogStream *stream, StreamFileList files, Error *error)
{
    int64_t start = 0;
    for (size_t next = 0; next < files.count;) {
        stream->wave.count = 0;
        for (size_t used_bytes = 0, room_bytes = 0; next < files.count && stream->wave.count < MOST_WAVE_PIECES;) {
            WavePiece piece;
            TRY(cut_piece(&piece, stream, &files.items[next], start, error));
            used_bytes += piece_memory_bytes(&piece);
            if (!stream->wave.count)
                room_bytes = reserve_wave(stream, &piece);
            else if (used_bytes > room_bytes)
                break;
            PUSH(stream->wave, stream->arena, error, piece);
            start = piece.piece.is_last ? 0 : piece.end;
            next += piece.piece.is_last;
        }
        TRY(run_wave(stream, error));
        for (size_t i = 0; i < stream->request_lane_count; i++)
            arena_release(&stream->lanes[i]);
        arena_release(stream->wave_arena);
    }
    return STATUS_OK;
}

/* One listing spares a request for each. */
static Status size_sidecars(LogStream *stream, Error *error)
{
    if (stream->sidecars.count < 2)
        return STATUS_OK;
    Store *store = stream->table->store;
    StoreEntryList entries;
    const char *folder = log_path(stream->wave_arena, stream->table, SIDECAR_FOLDER);
    NEED(folder, stream->wave_arena, error);
    TRY(store->list(store, folder, NULL, &entries, stream->wave_arena, error));
    for (size_t i = 0; i < stream->sidecars.count; i++) {
        StreamFile *sidecar = &stream->sidecars.items[i];
        const StoreEntry *entry = store_entries_find(&entries, path_name(sidecar->sidecar_path));
        sidecar->size_bytes = entry ? entry->size_bytes : -1;
    }
    return STATUS_OK;
}

static Status stream_all(LogStream *stream, const LogFile *files, size_t count, Error *error)
{
    Arena *arena = stream->arena;
    TRY(reservation_new(&stream->reservation, arena, error));
    TRY(arena_children(&stream->lanes, stream->request_lane_count, arena, error));
    TRY(arena_child(&stream->wave_arena, arena, error));
    StreamFileList parts = {0}, commits = {0};
    for (size_t i = 0; i < count; i++) {
        StreamFileList *list = files[i].kind == LOG_CHECKPOINT ? &parts : &commits;
        PUSH(*list, arena, error, (StreamFile){.file = &files[i], .size_bytes = files[i].size_bytes});
    }
    TRY(stream_files(stream, parts, error));
    TRY(size_sidecars(stream, error));
    TRY(stream_files(stream, stream->sidecars, error));
    return stream_files(stream, commits, error);
}

Status log_stream(const DeltaTable *table, const LogFile *files, size_t count, CheckpointColumns columns,
                  PieceVisitor visit, void *context, Error *error)
{
    Arena arena = arena_on(table->runtime->budget);
    LogStream stream = {.table = table,
                        .columns = columns,
                        .visit = visit,
                        .context = context,
                        .reads_ahead = store_traits(table->store, table->path)->reads_ahead,
                        .lane_count = pool_thread_count(table->runtime->pool),
                        .request_lane_count =
                            request_lanes(table->store, table->path, table->runtime, MOST_WAVE_PIECES),
                        .arena = &arena};
    Status status = stream_all(&stream, files, count, error);
    arena_release(&arena);
    return status;
}
