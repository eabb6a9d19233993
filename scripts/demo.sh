#!/usr/bin/env bash
# Makes a fragmented table, and shows what clustering does to the files that a query scans:
#   demo.sh PROGRAM FOLDER [APPENDS]
set -euo pipefail

program=$1
export SHOAL_WAREHOUSE=$2
appends=${3:-100}
rows=40000

heading() {
    printf '\n== %s\n' "$1"
}

# Shows a command, and runs it.
shoal() {
    local word shown=shoal
    for word in "$@"; do
        [[ $word == *" "* ]] && word="\"$word\""
        shown+=" $word"
    done
    printf '\n$ %s\n' "$shown"
    "$program" "$@"
}

# The rows of append number $1: any day of two years and any customer, as orders from many shops arrive.
orders() {
    echo "SELECT id AS order_id,
                 date_add(DATE '2024-01-01', CAST(pmod(xxhash64(id, 1), 731) AS INT)) AS order_date,
                 pmod(xxhash64(id, 2), 500000) AS customer_id,
                 concat('region-', CAST(pmod(xxhash64(id, 3), 24) AS STRING)) AS region,
                 CAST(pmod(xxhash64(id, 4), 50000) / 100 AS DECIMAL(10, 2)) AS amount
          FROM range($(($1 * rows)), $((($1 + 1) * rows)))"
}

show_queries() {
    shoal sql "EXPLAIN SELECT * FROM orders WHERE order_date = DATE '2024-11-29'"
    shoal sql "EXPLAIN SELECT * FROM orders WHERE customer_id = 4242"
    shoal sql "EXPLAIN SELECT * FROM orders WHERE order_date = DATE '2024-11-29' AND customer_id = 4242"
    shoal sql "SELECT count(*) AS orders, sum(amount) AS revenue FROM orders"
}

heading "Writing $((appends * rows)) orders as $appends appends"
rm -rf "$SHOAL_WAREHOUSE/dbo/orders"
{
    echo "CREATE TABLE orders AS $(orders 0);"
    for ((number = 1; number < appends; number++)); do
        echo "INSERT INTO orders $(orders $number);"
    done
} | "$program" sql --quiet >/dev/null

heading "Every file spans all days and all customers, so a query scans them all"
show_queries

heading "What is wrong with the table"
shoal health orders

heading "Clustering, into files as small as befits a table this small"
shoal optimize orders --cluster-by order_date,customer_id --target-size 512k

heading "The same rows, and each query now skips most files"
show_queries

heading "The newest commits"
shoal history orders --limit 3

printf '\nTo go on with this table: %s health orders --warehouse %s\n' "$program" "$SHOAL_WAREHOUSE"
