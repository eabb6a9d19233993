#include "store/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "store/option_rules.h"

enum { VARIABLE_BYTES = 80 };

/* Each name may also be written after one of its cloud's prefixes, and only so in the environment. */
static const char *const PREFIXES[][3] = {
    [CLOUD_S3] = {"", "aws_"},
    [CLOUD_AZURE] = {"", "azure_storage_", "azure_"},
    [CLOUD_GCS] = {"", "google_"},
    [CLOUD_MOUNT] = {"", "mount_"},
};

Cloud cloud_of_path(const char *path)
{
    return *path == 's' ? CLOUD_S3 : *path == 'g' ? CLOUD_GCS : CLOUD_AZURE;
}

static bool has_name(const OptionRule *rule, Cloud cloud, const char *name)
{
    for (size_t p = 0; rule->clouds & 1U << cloud && p < COUNT_OF(*PREFIXES) && PREFIXES[cloud][p]; p++) {
        size_t size = strlen(PREFIXES[cloud][p]);
        for (size_t i = 0; i < COUNT_OF(rule->names) && rule->names[i]; i++)
            if (!strncasecmp(name, PREFIXES[cloud][p], size) && !strcasecmp(name + size, rule->names[i]))
                return true;
    }
    return false;
}

static const OptionRule *find_rule(const char *name)
{
    for (const OptionRule *rule = OPTION_RULES; rule->clouds; rule++)
        for (Cloud cloud = CLOUD_S3; cloud <= CLOUD_MOUNT; cloud++)
            if (has_name(rule, cloud, name))
                return rule;
    return NULL;
}

/* The choice as the list spells it, or NULL. */
static const char *find_choice(const char *const *choices, const char *value)
{
    for (; choices && value && *choices; choices++)
        if (!strcasecmp(*choices, value))
            return *choices;
    return NULL;
}

bool option_is_on(const char *value)
{
    return find_choice((const char *const[]){"true", "1", "yes", "y", "on", NULL}, value) != NULL;
}

bool option_is_off(const char *value)
{
    return find_choice((const char *const[]){"false", "0", "no", "n", "off", NULL}, value) != NULL;
}

bool option_is(const char *value, const char *word)
{
    return value && !strcmp(value, word);
}

/* Digits with an optional fraction, whatever the host's locale. It moves *at past them. */
static double read_number(const char **at)
{
    double number = 0, scale = 1;
    bool is_in_fraction = false;
    for (; (**at >= '0' && **at <= '9') || (**at == '.' && !is_in_fraction); ++*at) {
        if (**at == '.') {
            is_in_fraction = true;
        } else {
            number = MIN(number * 10 + (**at - '0'), 1e15);
            scale *= is_in_fraction ? 10 : 1;
        }
    }
    return number / scale;
}

/* 0 for anything but a number. */
double option_number(const char *value, double default_value)
{
    if (!value)
        return default_value;
    double number = read_number(&value);
    return *value ? 0 : number;
}

/* "30", "30s", "500ms", "2 minutes" or "1h 30m"; 0 for anything else. */
int64_t option_ms(const char *value, int64_t default_ms)
{
    static const struct {
        const char *start;
        double ms;
    } UNITS[] = {{"ms", 1}, {"milli", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
    if (!value)
        return default_ms;
    double total_ms = 0;
    for (const char *at = value; *at; at += strspn(at, " ")) {
        if (*at < '0' || *at > '9')
            return 0;
        double count = read_number(&at), unit_ms = 0;
        at += strspn(at, " ");
        for (size_t i = 0; !unit_ms && i < COUNT_OF(UNITS); i++)
            unit_ms = text_starts_with(text_of(*at ? at : "s"), UNITS[i].start) ? UNITS[i].ms : 0;
        if (!unit_ms)
            return 0;
        total_ms += count * unit_ms;
        at += strspn(at, "abcdefghijklmnopqrstuvwxyz");
    }
    return (int64_t)MIN(total_ms, (double)INT32_MAX);
}

/* What the rule takes, if `value` is not that. */
static const char *unmet_kind(const OptionRule *rule, const char *value)
{
    int64_t count = 0;
    bool is_whole = parse_int64(text_of(value), &count);
    if (rule->traits & OPTION_FLAG && !option_is_on(value) && !option_is_off(value) && !is_whole)
        return "true or false";
    if (rule->traits & OPTION_DURATION && !option_ms(value, 0))
        return "a time such as 30s or 500ms";
    if (rule->traits & OPTION_POSITIVE && option_number(value, 0) < 1)
        return "a number, at least 1";
    return rule->traits & OPTION_COUNT && (!is_whole || count < 0) ? "a whole number, at least 0" : NULL;
}

/* `what` is "storage option" or "environment variable". */
static Status check_value(const OptionRule *rule, const char *what, const char *name, const char *value, Error *error)
{
    if (!*value && !(rule->traits & (OPTION_FLAG | OPTION_DURATION | OPTION_COUNT)))
        return STATUS_OK; /* as if it were not set */
    if (find_choice(rule->choices, value))
        return STATUS_OK;
    char choices[160] = "";
    for (size_t i = 0; rule->choices && rule->choices[i]; i++) {
        const char *before = !i ? "" : rule->choices[i + 1] ? ", " : " or ";
        (void)snprintf(choices + strlen(choices), sizeof choices - strlen(choices), "%s%s", before, rule->choices[i]);
    }
    const char *kind = rule->choices && !(rule->traits & OPTION_FLAG) ? choices : unmet_kind(rule, value);
    if (kind)
        return FAIL(error, STATUS_INVALID, "the %s %s takes %s", what, name, kind);
    if (rule->refusal && option_is_on(value))
        return FAIL(error, STATUS_UNSUPPORTED, "the %s %s is not supported: %s", what, name, rule->refusal);
    return STATUS_OK;
}

Status storage_option_check(const char *name, const char *value, Error *error)
{
    const OptionRule *rule = find_rule(name);
    if (!rule)
        return FAIL(error, STATUS_INVALID, "there is no storage option %.60s; docs/storage-options.md lists them",
                    name);
    return value ? check_value(rule, "storage option", name, value, error) : STATUS_OK;
}

bool storage_option_is_secret(const char *name)
{
    const OptionRule *rule = find_rule(name);
    return !rule || rule->traits & OPTION_SECRET;
}

static const char *read_variable(char *name)
{
    for (char *at = name; *at; at++)
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *from_environment(char name[VARIABLE_BYTES], const OptionRule *rule, Cloud cloud)
{
    const char *value = NULL;
    for (size_t i = 0; !(rule->traits & OPTION_GIVEN_ONLY) && i < COUNT_OF(rule->names) && rule->names[i]; i++) {
        for (size_t p = 1; !value && p < COUNT_OF(*PREFIXES) && PREFIXES[cloud][p]; p++) {
            (void)snprintf(name, VARIABLE_BYTES, "%s%s", PREFIXES[cloud][p], rule->names[i]);
            value = read_variable(name);
        }
    }
    if (value || !rule->variable)
        return value;
    (void)snprintf(name, VARIABLE_BYTES, "%s", rule->variable);
    return read_variable(name);
}

static const StringPair *from_given(const OptionRule *rule, Cloud cloud, const StringMap *given)
{
    for (size_t i = given->count; i-- > 0;)
        if (given->items[i].value && *given->items[i].value && has_name(rule, cloud, given->items[i].key))
            return &given->items[i];
    return NULL;
}

static Status keep(StorageOptions *out, const OptionRule *rule, const char *what, StringPair option, Arena *arena,
                   Error *error)
{
    const char **member = (const char **)((char *)out + rule->offset);
    if (*member || (rule->value_prefix && !text_starts_with(text_of(option.value), rule->value_prefix)))
        return STATUS_OK;
    Text text = rule->traits & OPTION_SECRET ? text_of(option.value) : text_trim(text_of(option.value));
    const char *value = arena_copy(arena, text.data, text.size);
    NEED(value, arena, error);
    TRY(check_value(rule, what, option.key, value, error));
    const char *choice = find_choice(rule->choices, value);
    if (rule->traits & OPTION_NAME_ONLY)
        *member = rule->names[0];
    else if (choice)
        *member = rule->traits & OPTION_FLAG ? "true" : choice;
    else
        *member = *value ? value : NULL;
    return STATUS_OK;
}

Status storage_options_read(StorageOptions *out, Cloud cloud, const StringMap *given, bool use_environment,
                            Arena *arena, Error *error)
{
    *out = (StorageOptions){0};
    for (const OptionRule *rule = OPTION_RULES; rule->clouds; rule++) {
        const StringPair *option = from_given(rule, cloud, given);
        if (!option)
            continue;
        TRY(keep(out, rule, "storage option", *option, arena, error));
        out->gives_way |=
            rule->traits & OPTION_GIVES_WAY && (!(rule->traits & OPTION_FLAG) || option_is_on(option->value));
    }
    for (const OptionRule *rule = OPTION_RULES; use_environment && rule->clouds; rule++) {
        char name[VARIABLE_BYTES];
        bool is_read = rule->clouds & 1U << cloud && !(out->gives_way && rule->traits & OPTION_YIELDS);
        const char *value = is_read ? from_environment(name, rule, cloud) : NULL;
        if (value)
            TRY(keep(out, rule, "environment variable", (StringPair){name, value}, arena, error));
    }
    return STATUS_OK;
}

Status storage_options_list(StringMap *out, Cloud cloud, const StorageOptions *options, Arena *arena, Error *error)
{
    *out = (StringMap){0};
    for (const OptionRule *rule = OPTION_RULES; rule->clouds; rule++) {
        StringPair option = {rule->names[0], *(const char *const *)((const char *)options + rule->offset)};
        if (rule->offset == offsetof(StorageOptions, endpoint)) /* delta-rs takes only some names on each cloud */
            option.key = cloud == CLOUD_GCS ? "base_url" : "endpoint";
        bool is_shoals_own = rule->offset == offsetof(StorageOptions, checksum) && option_is(option.value, "CRC32");
        if (option.value && !is_shoals_own && rule->clouds & 1U << cloud && !(rule->traits & OPTION_PRIVATE))
            PUSH(*out, arena, error, option);
    }
    if (options->lock_option && !options->locking_provider)
        PUSH(*out, arena, error, (StringPair){"aws_s3_locking_provider", "dynamodb"});
    return STATUS_OK;
}
