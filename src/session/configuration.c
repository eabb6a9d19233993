#include "session/configuration.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "column/value_text.h"
#include "delta/properties.h"
#include "session/names.h"
#include "store/options.h"
#include "store/path.h"

static bool has_prefix(const char *key, const char *prefix)
{
    return strncasecmp(key, prefix, strlen(prefix)) == 0;
}

const SettingRule *setting_rule(const char *key)
{
    for (const SettingRule *rule = SETTING_RULES; rule->key; rule++)
        if (strcasecmp(rule->key, key) == 0)
            return rule;
    return NULL;
}

/* One value */

PRINTF_LIKE(2, 3) static void say(AllowedValues *out, const char *format, ...)
{
    size_t used = strlen(out->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(out->text + used, sizeof out->text - used, format, arguments);
    va_end(arguments);
}

AllowedValues setting_allowed_values(const SettingRule *rule)
{
    static const char *const kinds[] = {
        [SETTING_BOOLEAN] = "true or false",
        [SETTING_TOGGLE] = "true or false",
        [SETTING_INTEGER] = "a whole number",
        [SETTING_SIZE] = "a size such as 256m or 1g",
        [SETTING_SIZE_MIB] = "a size such as 256m or 1g (a bare number is MiB)",
        [SETTING_NUMBER] = "a number",
        [SETTING_CHOICE] = "",
        [SETTING_TEXT] = "any text that is not empty",
        [SETTING_ZONE] = "a zone such as UTC, +05:30 or Europe/Paris",
        [SETTING_SCHEMA] = "a schema's name, or empty",
        [SETTING_FOLDER] = "a folder that exists",
    };
    AllowedValues out = {.text = {0}};
    say(&out, "%s", kinds[rule->type]);
    for (const SettingChoice *choice = rule->choices; choice && choice->name; choice++) {
        const char *before = choice[1].name ? ", " : " or ";
        say(&out, "%s%s", choice == rule->choices ? "" : before, choice->name);
    }
    if (rule->type == SETTING_INTEGER || rule->type == SETTING_NUMBER) {
        say(&out, ", %s %g", rule->excludes_min ? "over" : "at least", rule->min);
        if (rule->max > 0)
            say(&out, " and at most %g", rule->max);
    } else if (rule->min > 0) {
        say(&out, ", at least %g%s", rule->min < MIB ? rule->min : rule->min / MIB, rule->min < MIB ? "b" : "m");
        if (rule->max > 0)
            say(&out, " and at most %gm", rule->max / MIB);
    }
    return out;
}

static bool in_range(const SettingRule *rule, double value)
{
    return isfinite(value) && (rule->excludes_min ? value > rule->min : value >= rule->min) &&
           (rule->max <= 0 || value <= rule->max);
}

static const SettingChoice *find_choice(const SettingRule *rule, const char *name)
{
    for (const SettingChoice *choice = rule->choices; choice && choice->name; choice++)
        if (strcasecmp(choice->name, name) == 0)
            return choice;
    return NULL;
}

/* `member` borrows `value`. */
static bool parse_setting(void *member, const SettingRule *rule, const char *value)
{
    Text text = text_of(value);
    const SettingChoice *choice = find_choice(rule, value);
    Value number = {0};
    bool on = false, valid = false;
    switch (rule->type) {
    case SETTING_BOOLEAN:
        return parse_bool(text, member);
    case SETTING_TOGGLE:
        valid = parse_bool(text, &on);
        *(Toggle *)member = on ? TOGGLE_ON : TOGGLE_OFF;
        return valid;
    case SETTING_INTEGER:
        return parse_int64(text, member) && in_range(rule, (double)*(int64_t *)member);
    case SETTING_SIZE:
    case SETTING_SIZE_MIB:
        return parse_size(text, rule->type == SETTING_SIZE ? 1 : MIB, member) &&
               in_range(rule, (double)*(int64_t *)member);
    case SETTING_NUMBER:
        valid = value_parse(&number, type_of(TYPE_DOUBLE), text, NULL) && in_range(rule, number.real);
        *(double *)member = number.real;
        return valid;
    case SETTING_CHOICE:
        *(int *)member = choice ? choice->value : 0;
        return choice != NULL;
    default:
        *(const char **)member = value;
        return rule->type == SETTING_SCHEMA ? !*value || name_is_valid(value) : *value != '\0';
    }
}

/* Checks a new value, and gives it the form in which it is kept. */
static Status check_value(const SettingRule *rule, const char **value, Arena *arena, Error *error)
{
    Settings scratch = {0};
    const char *written = *value;
    bool valid = parse_setting((char *)&scratch + rule->offset, rule, written);
    if (valid && rule->type == SETTING_CHOICE)
        *value = find_choice(rule, written)->name;
    if (valid && rule->type == SETTING_ZONE) {
        const TimeZone *zone;
        valid = !time_zone_load(&zone, text_of(written), arena, error);
    }
    if (valid && rule->type == SETTING_FOLDER) {
        Store *store = store_local();
        StoreEntry entry;
        valid =
            !path_locate(value, written, arena, error) && !store->stat(store, *value, &entry, error) && entry.is_folder;
    }
    if (valid)
        return STATUS_OK;
    return FAIL_CLASS(error, STATUS_INVALID, "INVALID_CONF_VALUE", "%s can't be '%.200s'; it takes %s", rule->key,
                      written, setting_allowed_values(rule).text);
}

/* Keys that are not in the table */

enum { MOST_KEY_SLIPS = 3 };

static const char *last_two_parts(const char *key)
{
    const char *at = key + strlen(key);
    for (int dots = 0; at > key && dots < 2;)
        dots += *--at == '.';
    return at;
}

/* A misspelling, or the same key under another vendor's prefix, scores low. */
static const char *nearest_key(const char *key, size_t *distance)
{
    const char *nearest = NULL;
    for (const SettingRule *rule = SETTING_RULES; rule->key; rule++) {
        size_t next = names_distance(key, rule->key);
        if (strcasecmp(last_two_parts(key), last_two_parts(rule->key)) == 0)
            next = MIN(next, 2);
        if (!nearest || next < *distance) {
            nearest = rule->key;
            *distance = next;
        }
    }
    return nearest;
}

static Status check_key(const char *key, Error *error)
{
    if (has_prefix(key, STORAGE_PREFIX))
        return storage_option_check(key + strlen(STORAGE_PREFIX), NULL, error);
    if (setting_rule(key) || has_prefix(key, "spark.") || has_prefix(key, "hive."))
        return STATUS_OK;
    if (has_prefix(key, "delta."))
        return FAIL(error, STATUS_INVALID,
                    "%s is a table property, not a setting; use ALTER TABLE ... SET TBLPROPERTIES, or for new tables "
                    "SET " DEFAULT_PROPERTY_PREFIX "%s",
                    key, key + strlen("delta."));
    size_t distance = 0;
    const char *nearest = nearest_key(key, &distance);
    if (distance > MOST_KEY_SLIPS)
        return FAIL_CLASS(error, STATUS_INVALID, "SQL_CONF_NOT_FOUND", "there is no setting %s; SET -v lists them all",
                          key);
    return FAIL_CLASS(error, STATUS_INVALID, "SQL_CONF_NOT_FOUND",
                      "there is no setting %s; did you mean %s? SET -v lists them all", key, nearest);
}

/* How Spark is told to commit through a lock. */
static bool names_dynamo_lock(const char *key, const char *value)
{
    return has_prefix(key, "spark.delta.logStore.") && strstr(value, "DynamoDB");
}

static Status check_foreign_key(const char *key, const char *value, Runtime *runtime, Error *error)
{
    if (names_dynamo_lock(key, value))
        return STATUS_OK;
    for (const FixedSetting *fixed = FIXED_SETTINGS; fixed->key; fixed++) {
        if (text_ends_with(text_of(fixed->key), ".") ? !has_prefix(key, fixed->key) : strcasecmp(key, fixed->key) != 0)
            continue;
        if (strcasecmp(value, fixed->value) == 0)
            return STATUS_OK;
        return FAIL(error, STATUS_UNSUPPORTED,
                    "%s = %s would change the rows that are written, and Shoal doesn't honour it; it can only be %s",
                    key, value, fixed->value);
    }
    size_t distance = 0;
    const char *nearest = nearest_key(key, &distance);
    if (has_prefix(key, "spark.sql.parquet.vorder.enable"))
        runtime_notice(runtime, "%s is retired and has no effect; set " KEY_VORDER " instead", key);
    else if (distance <= MOST_KEY_SLIPS)
        runtime_notice(runtime, "%s has no effect in Shoal; did you mean %s?", key, nearest);
    else
        runtime_notice(runtime, "%s has no effect in Shoal", key);
    return STATUS_OK;
}

/* All the values */

void configuration_init(Configuration *configuration, const Runtime *runtime)
{
    *configuration = (Configuration){.arena = arena_on(runtime->budget), .spill_directory = runtime->spill_directory};
    (void)snprintf(configuration->threads, sizeof configuration->threads, "%zu", pool_thread_count(runtime->pool));
    (void)snprintf(configuration->memory_limit, sizeof configuration->memory_limit, "%zum",
                   MAX(budget_limit(runtime->budget) >> 20, 16));
}

void configuration_release(Configuration *configuration)
{
    arena_release(&configuration->arena);
}

static const char *given_value(const Configuration *configuration, const char *key)
{
    for (size_t i = 0; i < configuration->given.count; i++)
        if (strcasecmp(configuration->given.items[i].key, key) == 0)
            return configuration->given.items[i].value;
    return NULL;
}

static const char *value_in_force(const Configuration *configuration, const SettingRule *rule)
{
    const char *given = given_value(configuration, rule->key);
    if (given)
        return given;
    const char *profile = given_value(configuration, KEY_PROFILE);
    for (const ProfileValue *preset = PROFILE_VALUES; profile && preset->key; preset++)
        if (strcmp(preset->profile, profile) == 0 && strcmp(preset->key, rule->key) == 0)
            return preset->value;
    if (strcmp(rule->key, KEY_THREADS) == 0)
        return configuration->threads;
    if (strcmp(rule->key, KEY_MEMORY_LIMIT) == 0)
        return configuration->memory_limit;
    return strcmp(rule->key, KEY_SPILL_DIRECTORY) == 0 ? configuration->spill_directory : rule->default_value;
}

/* Hadoop's keys have no effect, but people paste them with their secrets. */
static bool is_secret(const char *key)
{
    return has_prefix(key, STORAGE_PREFIX) ? storage_option_is_secret(key + strlen(STORAGE_PREFIX))
                                           : has_prefix(key, "spark.hadoop.");
}

Status configuration_get(const char **out, const Configuration *configuration, const char *key, Error *error)
{
    TRY(check_key(key, error));
    const SettingRule *rule = setting_rule(key);
    *out = rule ? value_in_force(configuration, rule) : given_value(configuration, key);
    if (*out && is_secret(key))
        *out = "(hidden)";
    return STATUS_OK;
}

Status configuration_storage_options(StringMap *out, const Configuration *configuration, Arena *arena, Error *error)
{
    *out = (StringMap){0};
    for (size_t i = 0; i < configuration->given.count; i++) {
        const Option *option = &configuration->given.items[i];
        if (has_prefix(option->key, STORAGE_PREFIX))
            PUSH(*out, arena, error, (StringPair){option->key + strlen(STORAGE_PREFIX), option->value});
        else if (names_dynamo_lock(option->key, option->value) &&
                 !given_value(configuration, STORAGE_PREFIX "aws_s3_locking_provider"))
            PUSH(*out, arena, error, (StringPair){"aws_s3_locking_provider", "dynamodb"});
    }
    return STATUS_OK;
}

static Status resolve_default_properties(Settings *out, const OptionList *given, Arena *arena, Error *error)
{
    LIST_OF(DefaultProperty) properties = {0};
    StringMap checked = {0};
    for (size_t i = 0; i < given->count; i++) {
        if (!has_prefix(given->items[i].key, DEFAULT_PROPERTY_PREFIX))
            continue;
        DefaultProperty property = {
            .key = arena_printf(arena, "delta.%s", given->items[i].key + strlen(DEFAULT_PROPERTY_PREFIX)),
            .value = arena_strdup(arena, given->items[i].value)};
        NEED(property.key && property.value, arena, error);
        TRY(properties_set(&checked, property.key, property.value, arena, error));
        PUSH(properties, arena, error, property);
    }
    out->default_properties = properties.items;
    out->default_property_count = properties.count;
    return STATUS_OK;
}

Status configuration_resolve(Settings *out, const Configuration *configuration, Arena *arena, Error *error)
{
    *out = (Settings){
        .txn_version = -1, .max_reruns = -1, .optimize_write.was_reset = configuration->optimize_write_was_reset};
    for (const SettingRule *rule = SETTING_RULES; rule->key; rule++) {
        const char *value = value_in_force(configuration, rule);
        if (!value)
            continue;
        NEED(value = arena_strdup(arena, value), arena, error);
        if (!parse_setting((char *)out + rule->offset, rule, value))
            return FAIL(error, STATUS_INVALID, "%s is '%s'; set it to %s", rule->key, value,
                        setting_allowed_values(rule).text);
    }
    if (out->adaptive_size.min_file_bytes > out->adaptive_size.max_file_bytes)
        return FAIL_CLASS(error, STATUS_INVALID, "INVALID_CONF_VALUE",
                          MS "targetFileSize.adaptive.minFileSize (%s) must be at most its maxFileSize (%s); change "
                             "the other one first",
                          format_size(out->adaptive_size.min_file_bytes).text,
                          format_size(out->adaptive_size.max_file_bytes).text);
    return resolve_default_properties(out, &configuration->given, arena, error);
}

static Status give(Configuration *configuration, const char *key, Text value, Error *error)
{
    Arena *arena = &configuration->arena;
    Option option = {.key = arena_strdup(arena, key), .value = arena_copy(arena, value.data, value.size)};
    NEED(option.key && option.value, arena, error);
    PUSH(configuration->given, arena, error, option);
    return STATUS_OK;
}

/* Fills `next`, which has no values yet, with those of `old` after the change. */
static Status change(Configuration *next, const Configuration *old, const char *key, const char *value,
                     Runtime *runtime, Error *error)
{
    if (!text_is_utf8(text_of(key)) || (value && !text_is_utf8(text_of(value))))
        return FAIL(error, STATUS_INVALID, "a setting's key and value must be UTF-8");
    TRY(check_key(key, error));
    const SettingRule *rule = setting_rule(key);
    for (size_t i = 0; i < old->given.count; i++)
        if (strcasecmp(old->given.items[i].key, key) != 0)
            TRY(give(next, old->given.items[i].key, text_of(old->given.items[i].value), error));
    if (value) {
        TRY(give(next, rule ? rule->key : key, text_trim(text_of(value)), error));
        const char **kept = &next->given.items[next->given.count - 1].value;
        if (rule)
            TRY(check_value(rule, kept, &next->arena, error));
        else if (has_prefix(key, STORAGE_PREFIX))
            TRY(storage_option_check(key + strlen(STORAGE_PREFIX), *kept, error));
        else if (!has_prefix(key, DEFAULT_PROPERTY_PREFIX))
            TRY(check_foreign_key(key, *kept, runtime, error));
    }
    next->optimize_write_was_reset = old->optimize_write_was_reset || (!value && !strcasecmp(key, KEY_OPTIMIZE_WRITE));
    Settings settings;
    return configuration_resolve(&settings, next, &next->arena, error);
}

/* Whether `whole` has every storage option of `part`, with the same value. */
static bool has_storage_options_of(const Configuration *whole, const Configuration *part)
{
    for (size_t i = 0; i < part->given.count; i++) {
        const Option *option = &part->given.items[i];
        const char *value = given_value(whole, option->key);
        bool is_for_store = has_prefix(option->key, STORAGE_PREFIX) || names_dynamo_lock(option->key, option->value);
        if (is_for_store && (!value || strcmp(value, option->value) != 0))
            return false;
    }
    return true;
}

Status configuration_set(Configuration *configuration, const char *key, const char *value, Runtime *runtime,
                         Error *error)
{
    Configuration next = *configuration;
    next.arena = arena_on(runtime->budget);
    next.given = (OptionList){0};
    next.optimize_write_was_reset = false;
    Status status = key ? change(&next, configuration, key, value, runtime, error) : STATUS_OK;
    next.storage_revision +=
        !has_storage_options_of(&next, configuration) || !has_storage_options_of(configuration, &next);
    configuration_release(status ? &next : configuration);
    if (!status)
        *configuration = next;
    return status;
}
