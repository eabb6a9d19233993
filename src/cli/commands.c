#include "arguments.h"

const Command COMMANDS[COMMAND_COUNT] = {
    [COMMAND_SQL] =
        {
            .name = "sql",
            .operands = "[\"STATEMENT; ...\" | -f FILE | < FILE]",
            .summary = "Run SQL statements",
            .details = "Statements run in order, and the first that fails stops the rest. Name a table as\n"
                       "delta.`path`, schema.name or name. Read a file, folder or glob as parquet.`path`,\n"
                       "csv.`path` or json.`path`. On a terminal and without statements, it starts a shell.",
            .examples = "  shoal sql 'CREATE TABLE trips CLUSTER BY (day, city) AS SELECT * FROM parquet.`trips/`'\n"
                        "  shoal sql \"EXPLAIN SELECT * FROM trips WHERE city = 'Oslo'\"\n"
                        "  shoal sql 'SELECT * FROM trips' -o trips.parquet\n"
                        "  shoal sql 'DELETE FROM trips WHERE day < :day' --param day=2024-01-01\n"
                        "  shoal sql -f nightly.sql --conf shoal.memory.limit=4g --log json\n",
        },
    [COMMAND_OPTIMIZE] =
        {
            .name = "optimize",
            .operands = "TABLE",
            .summary = "Compact or cluster a table's files",
            .details = "Merges small files or, if the table has clustering keys, lays its rows out by them, so that\n"
                       "queries skip files. The rows stay the same, and old files stay on disk until a vacuum.",
            .examples = "  shoal optimize data/sales\n"
                        "  shoal optimize data/sales --cluster-by order_date,customer_id\n"
                        "  shoal optimize events --zorder-by user_id --where \"day >= '2025-01-01'\"\n"
                        "  shoal optimize data/sales --vorder --target-size 256m --dry-run\n",
        },
    [COMMAND_VACUUM] =
        {
            .name = "vacuum",
            .operands = "TABLE",
            .summary = "Delete the files that a table no longer needs",
            .details = "Keeps the files of every version within the table's retention, which is seven days by default.",
            .examples = "  shoal vacuum data/sales --dry-run\n"
                        "  shoal vacuum data/sales --retain-hours 720\n",
        },
    [COMMAND_DESCRIBE] =
        {
            .name = "describe",
            .operands = "TABLE",
            .summary = "Show a table's size, keys, properties and protocol",
            .details = "The same as DESCRIBE DETAIL. For the columns, run: shoal sql 'DESCRIBE name'",
            .examples = "  shoal describe data/sales\n"
                        "  shoal describe finance.invoices --format json\n",
        },
    [COMMAND_HISTORY] =
        {
            .name = "history",
            .operands = "TABLE",
            .summary = "Show a table's commits, newest first",
            .details = "The same as DESCRIBE HISTORY. Each commit has a line; --verbose shows all its fields.",
            .examples = "  shoal history data/sales --limit 10\n"
                        "  shoal history data/sales -o history.csv\n",
        },
    [COMMAND_CHECK] =
        {
            .name = "check",
            .operands = "TABLE",
            .summary = "Verify a table's files against its log",
            .details = "Reads every live file whole, and compares it with its logged size and statistics. It also\n"
                       "looks for empty, torn and missing commits in the log. It changes nothing. The exit code is 1\n"
                       "if anything is missing, damaged or not as logged.",
            .examples = "  shoal check data/sales\n",
        },
    [COMMAND_HEALTH] =
        {
            .name = "health",
            .operands = "TABLE | ROOT",
            .summary = "Show how well a table is laid out, and what would mend it",
            .details = "The same as DESCRIBE HEALTH. It reads the log and a sample of footers, and changes nothing.\n"
                       "Given a folder or bucket of tables, it gives a row for each, the neediest first. If one\n"
                       "can't be read, the rest are still measured, and the exit code is 1.",
            .examples = "  shoal health data/sales\n"
                        "  shoal health data/sales --html sales.html\n"
                        "  shoal health data --html lakehouse.html\n",
        },
    [COMMAND_ADVISE] =
        {
            .name = "advise",
            .operands = "TABLE",
            .summary = "Say how to lay a table out for the queries of a log",
            .details = "Tries layouts on a sample of the table, and changes nothing. It advises keys, ranks, cuts by\n"
                       "the workload, bloom filters and a file size, or to leave the table alone. It says which\n"
                       "queries would get slower, and gives the statements that apply the advice. Given a folder or\n"
                       "bucket of tables, it advises on each.",
            .examples = "  shoal advise data/sales --queries dashboard.sql\n"
                        "  shoal advise data --queries history.csv --format json\n",
        },
    [COMMAND_MAINTAIN] =
        {
            .name = "maintain",
            .operands = "ROOT",
            .summary = "Optimize, fill in statistics and checkpoint every table under a folder or bucket",
            .details = "The tables that gain most for each byte rewritten go first. If one fails, the rest are\n"
                       "still done, and the exit code is 1. It is safe to start a run while another is going.\n"
                       "Files that lack statistics get them, without being rewritten. A table opts out with the\n"
                       "property shoal.maintain.enabled = false.",
            .examples = "  shoal maintain data --dry-run\n"
                        "  shoal maintain s3://lake/tables --budget 50g --vacuum --format json\n"
                        "  shoal maintain data --exclude 'tmp_*' --time-limit 2h --keep-vorder\n",
        },
    [COMMAND_DOCTOR] =
        {
            .name = "doctor",
            .operands = "URL",
            .summary = "Test whether a bucket or folder can hold tables, and say what to change",
            .details = "In a scratch folder there, it signs in, lists, writes 17 MiB, reads ranges, races writers\n"
                       "to create one file, and deletes what it wrote. The exit code is 1 if any of that fails.",
            .examples = "  shoal doctor s3://lake/tables\n"
                        "  shoal doctor abfss://lake@contoso.dfs.core.windows.net/tables --format json\n",
        },
    [COMMAND_GENERATE] =
        {
            .name = "generate",
            .operands = "man | bash | zsh | fish",
            .summary = "Print the man page, or a shell's completions",
            .details = "An installed copy of Shoal already has the man page, and the completions for bash and fish.",
            .examples = "  shoal generate man | man -l -\n"
                        "  source <(shoal generate zsh)\n",
        },
};

enum { SQL = 1 << COMMAND_SQL, OPTIMIZE = 1 << COMMAND_OPTIMIZE, VACUUM = 1 << COMMAND_VACUUM, ALL = 0 };
enum { HEALTH = 1 << COMMAND_HEALTH, ADVISE = 1 << COMMAND_ADVISE, MAINTAIN = 1 << COMMAND_MAINTAIN };
enum { WITH_LOG = ADVISE | OPTIMIZE | MAINTAIN };

const Flag OPTIONS[OPTION_COUNT] = {
    [OPTION_FILE] = {"--file", "-f", "FILE", SQL, "Read the statements from FILE"},
    [OPTION_PARAM] = {"--param", NULL, "NAME=VALUE", SQL, "Give :NAME this value, as a string; may be repeated"},
    [OPTION_CLUSTER_BY] = {"--cluster-by", NULL, "A,B", OPTIMIZE,
                           "Cluster by one to four columns, and remember them for later runs"},
    [OPTION_RANKED] = {"--ranked", NULL, "A", OPTIMIZE,
                       "The keys that matter most: files split by these first, and only then by the rest"},
    [OPTION_UPGRADE_PROTOCOL] = {"--upgrade-protocol", NULL, NULL, OPTIMIZE,
                                 "Record the keys as Spark does; delta-rs and Polars can then only read"},
    [OPTION_UNPARTITION] = {"--unpartition", NULL, NULL, OPTIMIZE,
                            "Drop the partitions, and cluster the whole table; needs --cluster-by"},
    [OPTION_ZORDER_BY] = {"--zorder-by", NULL, "A,B", OPTIMIZE, "Z-order by these columns, for this run only"},
    [OPTION_VORDER] = {"--vorder", NULL, NULL, OPTIMIZE, "Sort each row group so that it encodes smaller"},
    [OPTION_FULL] = {"--full", NULL, NULL, OPTIMIZE,
                     "Also recluster the open cube, and files with other keys or an old layout"},
    [OPTION_WHERE] = {"--where", NULL, "PREDICATE", OPTIMIZE,
                      "Only the partitions that match or, with --full, a range of keys"},
    [OPTION_TARGET_SIZE] = {"--target-size", NULL, "SIZE", OPTIMIZE, "The size of the new files, such as 256m or 1g"},
    [OPTION_RETAIN_HOURS] = {"--retain-hours", NULL, "N", VACUUM,
                             "Keep the files that versions of the last N hours need"},
    [OPTION_LITE] = {"--lite", NULL, NULL, VACUUM, "Find the files in the log, without listing the folder"},
    [OPTION_LIMIT] = {"--limit", NULL, "N", 1 << COMMAND_HISTORY, "Show only the newest N commits"},
    [OPTION_HTML] = {"--html", NULL, "FILE", HEALTH, "Also write a web page with a map of the files"},
    [OPTION_BESIDE] = {"--beside", NULL, "VERSION", HEALTH,
                       "The version that the page compares with (default: before the last OPTIMIZE)"},
    [OPTION_QUERIES] = {"--queries", NULL, "FILE", WITH_LOG,
                        "A query log in SQL, CSV, JSON or Parquet; also a folder or a glob"},
    [OPTION_TEXT_COLUMN] = {"--text-column", NULL, "NAME", WITH_LOG, "The log's column that holds the queries"},
    [OPTION_COUNT_COLUMN] = {"--count-column", NULL, "NAME", WITH_LOG, "The one that says how often each ran"},
    [OPTION_DURATION_COLUMN] = {"--duration-column", NULL, "NAME", WITH_LOG,
                                "The one that says how long those runs took"},
    [OPTION_START_COLUMN] = {"--start-column", NULL, "NAME", WITH_LOG, "The one that says when each started"},
    [OPTION_TIMESTAMP_FORMAT] = {"--timestamp-format", NULL, "PATTERN", WITH_LOG,
                                 "How it is written, such as 'dd/MM/yyyy HH:mm'"},
    [OPTION_ENCODING] = {"--encoding", NULL, "NAME", WITH_LOG, "The log's encoding, such as UTF-16 or windows-1252"},
    [OPTION_ESCAPE] = {"--escape", NULL, "CHAR", WITH_LOG, "What escapes a quote in a CSV log; Spark writes \\"},
    [OPTION_LOGGED_AS] = {"--logged-as", NULL, "NAME", ADVISE | OPTIMIZE,
                          "What the log calls the table, if not by its folder's name"},
    [OPTION_INCLUDE] = {"--include", NULL, "PATTERN", MAINTAIN | HEALTH | ADVISE,
                        "Only the tables or folders that match, such as 'gold/*'; may be repeated"},
    [OPTION_EXCLUDE] = {"--exclude", NULL, "PATTERN", MAINTAIN | HEALTH | ADVISE,
                        "Leave out the tables or folders that match; may be repeated"},
    [OPTION_TIME_LIMIT] = {"--time-limit", NULL, "DURATION", MAINTAIN,
                           "Stop after this long, such as 45m or 2h, and keep what was done"},
    [OPTION_KEEP_VORDER] = {"--keep-vorder", NULL, NULL, MAINTAIN, "Rewrite no file that has Microsoft's V-Order"},
    [OPTION_BUDGET] = {"--budget", NULL, "SIZE", MAINTAIN, "Rewrite at most this much over all tables, such as 50g"},
    [OPTION_VACUUM] = {"--vacuum", NULL, NULL, MAINTAIN, "Also vacuum each table, with its own retention"},
    [OPTION_DRY_RUN] = {"--dry-run", NULL, NULL, OPTIMIZE | VACUUM | MAINTAIN,
                        "Report what would be done, and change nothing"},
    [OPTION_WAREHOUSE] = {"--warehouse", NULL, "DIR", ALL,
                          "Where named tables live (default: $SHOAL_WAREHOUSE, or ./warehouse)"},
    [OPTION_CONF] = {"--conf", NULL, "KEY=VALUE", ALL,
                     "Change a setting; may be repeated. For the list: shoal sql SET"},
    [OPTION_FORMAT] = {"--format", NULL, "FORMAT", ALL, "table (the default), csv, or json for one object a row"},
    [OPTION_OUTPUT] = {"--output", "-o", "FILE", ALL,
                       "Write the last result to a .parquet, .csv, .json, .jsonl or .ndjson file"},
    [OPTION_VERBOSE] = {"--verbose", "-v", NULL, ALL, "Print every field of a result, in place of its summary"},
    [OPTION_LOG] = {"--log", NULL, "FORMAT", ALL, "Write timestamped lines to standard error, as text or json"},
    [OPTION_QUIET] = {"--quiet", "-q", NULL, ALL, "Show no notices and no progress"},
    [OPTION_HELP] = {"--help", "-h", NULL, ALL, "Show this help"},
    [OPTION_VERSION] = {"--version", NULL, NULL, ALL, "Show the version"},
};
