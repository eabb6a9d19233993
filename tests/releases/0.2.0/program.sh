#!/usr/bin/env bash
# A script written against release 0.2.0, which uses the commands and flags that it added. It works in the current
# folder.
set -Eeuo pipefail
trap 'echo "program.sh:$LINENO does not hold, called from ${BASH_LINENO[*]}" >&2' ERR
here=$(dirname "$0")

# exits CODE ARGUMENT...: runs shoal, with its results as JSON in `out` and its other output in `err`.
exits() {
    local code=0
    shoal "$2" --format json "${@:3}" >out 2>err || code=$?
    [ "$code" = "$1" ] || { cat err >&2 && false; }
}

# has FILE TEXT...
has() {
    for text in "${@:2}"; do
        grep -qF -- "$text" "$1" || { echo "$text is not in: $(head -c 2000 "$1")" >&2 && false; }
    done
}

rows="SELECT id, id * 7919 % 1000 AS a, id * id % 997 AS b, id % 2 AS p FROM range(4000)"
small="TBLPROPERTIES (delta.targetFileSize = '4k')"
exits 0 sql "CREATE TABLE 'data/t' $small AS $rows; CREATE TABLE 'data/gold/parts' PARTITIONED BY (p) AS $rows"

# Settings, storage options and parameters
while IFS='=' read -r key value; do
    exits 0 sql "SET $key" --conf "$key=$value"
    has out "\"value\":\"$value\""
    [ ! -s err ]
done <"$here/settings.txt"
exits 0 sql "$(sed 's/.*/SET shoal.storage.&;/' "$here/storage_options.txt")"
exits 0 sql 'SELECT :a AS a, :b + 1 AS b' --param "a=it's" --param=b=2
has out '{"a":"it'"'"'s","b":3}'
[ "$(shoal sql "SELECT '=1' AS a, -5 AS b" --format csv --conf shoal.csv.escapeFormulas=true)" = $'a,b\n\'=1,-5' ]

# Query logs
printf 'q;n;ms;at\n"SELECT * FROM sales WHERE a = 5 AND \\"b\\" > 0";3;20;31/01/2025\n' >log.csv
log=(--queries log.csv --text-column q --count-column n --duration-column ms --start-column at
    --timestamp-format dd/MM/yyyy --encoding windows-1252 --escape '\')
exits 0 advise data/t "${log[@]}" --logged-as sales
has out '"action":"cluster"' '"statements":["'
echo 'SELECT * FROM t WHERE a = 5' >log.sql
exits 0 advise data --queries - --include t --exclude gold <log.sql
[ "$(wc -l <out)" = 1 ]
exits 0 optimize data/t "${log[@]}" --logged-as sales
exits 0 describe data/t
has out '"clusteringColumns":["a"]'

# Layouts
exits 0 optimize data/t --cluster-by p,a --ranked p --full --where 'a < 100'
exits 0 optimize data/gold/parts --cluster-by a
has out '"partitionsOptimized":2,'
exits 0 optimize data/gold/parts --cluster-by p,a --unpartition
exits 0 describe data/gold/parts
has out '"partitionColumns":[]' '"clusteringColumns":["p","a"]'
exits 0 history data/gold/parts --limit 1
[ "$(wc -l <out)" = 1 ]
for flag in -v --verbose; do
    shoal describe data/t $flag >out
    has out minReaderVersion
done

# Many tables, and stores
exits 0 health data --include 'gold/*' --exclude t --html lake.html
[ "$(wc -l <out)" = 1 ]
has lake.html parts
exits 0 sql "ALTER TABLE 'data/t' SET TBLPROPERTIES (shoal.maintain.enabled = false)"
exits 0 maintain data --include t --include gold --time-limit 1h --keep-vorder --queries log.sql --log json
has out '"outcome":"optedOut"' '"outcome":"healthy"'
has err '"event":"table"' '"outcome":"optedOut"'
exits 0 doctor data
has out conditionalCreate multipartUpload

# The log of a job
exits 0 sql "INSERT INTO 'data/t' $rows; OPTIMIZE 'data/t'; OPTIMIZE 'data/t'" --log json
has err '"time":"' '"event":"start"' '"event":"progress"' '"event":"notice"' '"event":"commit"' '"event":"end"' \
    "\"table\":\"$(pwd -P)/data/t\"" '"operation":"OPTIMIZE"' '"message":"' '"stage":"' '"done":' '"total":' \
    '"outcome":"succeeded"' '"durationMs":' '"numCommits":1' '"version":'
exits 1 sql "SELECT absent FROM 'data/t'" --log=json
has err '"outcome":"failed"' '"error":{' '"status":"invalid"' '"class":"UNRESOLVED_COLUMN"' '"line":1' '"column":8'
exits 0 check data/t --log text
grep -qE '^[0-9-]{10}T[0-9:.]{12}Z end ' err

echo done
