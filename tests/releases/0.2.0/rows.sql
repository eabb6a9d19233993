-- What each table holds, as a view of its name in DuckDB's SQL.
CREATE MACRO points(row_count) AS TABLE
    SELECT id, id * 7919 % 1000 AS a, id * id % 997 AS b FROM range(row_count) AS ids(id);

CREATE VIEW ranked AS FROM points(3000);
CREATE VIEW workload AS SELECT *, DATE '2025-01-01' + (id * 31 % 365)::INT AS day FROM points(4000);
CREATE VIEW on_write AS FROM points(4000);
CREATE VIEW in_partitions AS SELECT *, id % 2 AS p FROM points(1000);
CREATE VIEW unpartitioned AS FROM in_partitions;
CREATE VIEW zordered AS FROM points(1000);
CREATE VIEW analyzed AS SELECT *, 'NaN'::DOUBLE AS unknown FROM points(100);
CREATE VIEW fed AS FROM points(2000);
CREATE VIEW in_bucket AS FROM points(10);
CREATE VIEW copied AS FROM points(3);
