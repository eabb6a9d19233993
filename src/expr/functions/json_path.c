/* get_json_object. A path is $ and then any of .name, ['name'], [number] and [*]. What it matches is written as JSON,
 * except that a string by itself loses its quotes. The matches of a [*] form an array; but where the outermost [*] has
 * only one, that stands alone.
 */
#include "base/json.h"
#include "expr/functions/characters.h"
#include "expr/functions/json_text.h"

typedef enum { STEP_NAME, STEP_INDEX, STEP_ALL } JsonStepKind;

typedef struct {
    JsonStepKind kind;
    Text name;
    int64_t index;
} JsonStep;

/* How a match is written. */
typedef enum { MATCH_ALONE, MATCH_IN_ARRAY, MATCH_FLATTENED } MatchStyle;

/* Takes the first step off a path that isn't empty. False when that is malformed. */
static bool take_json_step(JsonStep *out, Text *path)
{
    bool is_dotted = *path->data == '.', is_quoted = text_starts_with(*path, "['");
    if (!is_dotted && *path->data != '[')
        return false;
    Text rest = text_after(*path, 1 + is_quoted);
    const char *stops = is_dotted ? ".[" : is_quoted ? "'?" : "]", *closing = is_dotted ? "" : is_quoted ? "']" : "]";
    *out = (JsonStep){.kind = STEP_NAME, .name = {rest.data, 0}};
    while (out->name.size < rest.size && !strchr(stops, rest.data[out->name.size]))
        out->name.size++;
    rest = text_after(rest, out->name.size);
    if (!out->name.size || (!is_dotted && !text_starts_with(rest, closing)))
        return false;
    *path = text_after(rest, strlen(closing));
    if (is_dotted || is_quoted)
        return true;
    out->kind = text_equal(out->name, text_of("*")) ? STEP_ALL : STEP_INDEX;
    return out->kind == STEP_ALL || (parse_int64(out->name, &out->index) && out->index >= 0);
}

static Status put_matches(size_t *count, Text value, Text path, MatchStyle style, Call *call);

static Status put_each(size_t *count, Text array, Text path, MatchStyle style, Call *call)
{
    JsonScan scan = json_scan(array, '[');
    for (Text element; json_scan_next(&scan, NULL, &element);)
        TRY(put_matches(count, element, path, style, call));
    return STATUS_OK;
}

/* `path` is what follows the [*]. A second [*] right after it flattens arrays of any depth. */
static Status put_all(size_t *count, Text array, Text path, MatchStyle style, Call *call)
{
    Buffer *out = call->buffer;
    bool flattens = text_starts_with(path, "[*]");
    bool may_stand_alone = !flattens && style != MATCH_IN_ARRAY;
    size_t before = out->size, found = 0;
    json_open(out, NULL, '[');
    size_t content = out->size;
    MatchStyle inner = flattens || style == MATCH_FLATTENED ? MATCH_FLATTENED : MATCH_IN_ARRAY;
    TRY(put_each(&found, array, text_after(path, flattens ? strlen("[*]") : 0), inner, call));
    TRY(buffer_check(out, call->error));
    *count += found > 0;
    if (!may_stand_alone || found > 1) {
        json_close(out, ']');
    } else if (found) {
        memmove(out->data + content - 1, out->data + content, out->size - content);
        out->size--;
    } else {
        out->size = before;
    }
    return STATUS_OK;
}

static Status put_member_matches(size_t *count, Text object, Text name, Text path, MatchStyle style, Call *call)
{
    JsonScan scan = json_scan(object, '{');
    size_t before = *count;
    for (Text key, member; *count == before && json_scan_next(&scan, &key, &member);) {
        TRY(json_string_content(&key, key, call));
        if (text_equal(key, name) && !json_scan_is_null(member))
            TRY(put_matches(count, member, path, style, call));
    }
    return STATUS_OK;
}

/* Adds 1 to *count if anything matches. */
static Status put_matches(size_t *count, Text value, Text path, MatchStyle style, Call *call)
{
    JsonStep step;
    if (!path.size) {
        size_t found = 1;
        if (style == MATCH_ALONE && json_scan_is_string(value)) {
            TRY(json_string_content(&value, value, call));
            append_text(call->buffer, value);
        } else if (style == MATCH_FLATTENED && *value.data == '[') {
            found = 0;
            TRY(put_each(&found, value, path, style, call));
        } else {
            TRY(json_put_compact(value, call));
        }
        *count += found > 0;
        return STATUS_OK;
    }
    if (!take_json_step(&step, &path) || *value.data != (step.kind == STEP_NAME ? '{' : '['))
        return STATUS_OK;
    if (step.kind == STEP_NAME)
        return put_member_matches(count, value, step.name, path, style, call);
    if (step.kind == STEP_ALL)
        return put_all(count, value, path, style, call);
    JsonScan scan = json_scan(value, '[');
    for (Text element; json_scan_next(&scan, NULL, &element);)
        if (!step.index--)
            return put_matches(count, element, path, text_starts_with(path, "[*]") ? MATCH_IN_ARRAY : style, call);
    return STATUS_OK;
}

static Status get_json_object(Value *out, const Value *args, Call *call)
{
    Text value = {0};
    size_t count = 0;
    if (text_starts_with(args[1].text, "$"))
        TRY(json_first_value(&value, args->text, JSON_WITH_CONTROLS, call));
    if (value.size)
        TRY(put_matches(&count, value, text_after(args[1].text, 1), MATCH_ALONE, call));
    out->is_null = !count;
    return count ? call_return_buffer(out, call) : STATUS_OK;
}

const Function json_path_functions[] = {
    {"get_json_object", "ss>s", .row = get_json_object, .flags = NEVER_FAILS},
    {0},
};
