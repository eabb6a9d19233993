-- program.py runs these in order, one to a line. A comment after a statement has its rows as CSV, with | between them.
CREATE TABLE t (id BIGINT, p INT, v STRING, CONSTRAINT small CHECK (id < 100)) PARTITIONED BY (p)
WITH ids AS (SELECT id FROM range(6)) INSERT INTO t SELECT id, id % 2, 'v' || id FROM ids
CREATE TABLE u LIKE t
INSERT INTO u VALUES (1, 1, 'one'), (9, 1, 'nine')
SELECT t.v, u.v FROM t JOIN u USING (id) -- v1,one
SELECT count(*) FROM t LEFT JOIN u ON t.id = u.id UNION ALL SELECT count(*) FROM t RIGHT JOIN u ON t.id = u.id UNION ALL SELECT count(*) FROM t FULL JOIN u ON t.id = u.id ORDER BY 1 -- 2 | 6 | 7
SELECT count(*) FROM t LEFT SEMI JOIN u USING (id) UNION SELECT count(*) FROM t LEFT ANTI JOIN u USING (id) UNION SELECT count(*) FROM t CROSS JOIN u ORDER BY 1 -- 1 | 5 | 12
SELECT t.id FROM t, u WHERE t.id = u.id -- 1
SELECT id FROM t INTERSECT SELECT id FROM u -- 1
SELECT id FROM u EXCEPT ALL SELECT id FROM t -- 9
SELECT id, (SELECT max(id) FROM t WHERE t.p = u.p) FROM u WHERE EXISTS (SELECT 1 FROM t WHERE t.id = u.id) -- 1,5
SELECT id, lag(id) OVER w, sum(id) OVER (PARTITION BY p ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM t WINDOW w AS (PARTITION BY p ORDER BY id) QUALIFY row_number() OVER w = 3 ORDER BY id -- 4,2,6 | 5,3,8
SELECT id, x FROM u LATERAL VIEW OUTER explode(array(7)) AS x ORDER BY id -- 1,7 | 9,7
SELECT from_json('{"a": 1}', 'a INT').a, get_json_object('{"a": [2]}', '$.a[0]'), struct(*).id FROM u WHERE id = 9 -- 1,2,9
SELECT _metadata.file_size > 0, endswith(_metadata.file_path, _metadata.file_name), _metadata.file_modification_time IS NOT NULL, input_file_name() LIKE 'file:%' FROM u LIMIT 1 -- true,true,true,true
WITH s AS (SELECT * FROM u) MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED THEN INSERT * -- 1,0,0,1
SELECT max(version) FROM (DESCRIBE HISTORY t) -- 2
SHOW PARTITIONS t PARTITION (p = 1) -- p=1
SHOW CREATE TABLE t
REFRESH TABLE t
SELECT id, p FROM csv.`landing` WITH (quote = '|', escape = '\\', multiLine = false, mode = 'DROPMALFORMED') -- 20,1
SELECT at FROM json.`array.json` WITH (timestampFormat = "dd.MM.yyyy HH:mm:ss[.SSS][XXX]", inferTimestamp = true) -- 2025-01-31T09:00:00.500000Z
COPY INTO u FROM 'landing' FILEFORMAT = CSV PATTERN = '*/*.csv' FORMAT_OPTIONS (quote = '|', badRecordsPath = 'rejects') COPY_OPTIONS (mergeSchema = true) -- 1,1,1,1,0,0
SELECT line, record, path IS NOT NULL, reason IS NOT NULL FROM json.`rejects` -- 3,"21,x,y",true,true
COPY INTO u (id, v) FROM (SELECT id + 1, v FROM 'landing') FILEFORMAT = CSV FILES = ('p=1/a.csv') FORMAT_OPTIONS (mode = 'DROPMALFORMED', quote = '|') COPY_OPTIONS (force = true)
SELECT id, v FROM u WHERE id > 9 ORDER BY id -- 20,"a,b" | 21,"a,b"
CREATE TABLE c SHALLOW CLONE t VERSION AS OF 1
ALTER TABLE c ALTER COLUMN v FIRST
ALTER TABLE c ALTER COLUMN id AFTER p
SELECT * FROM c WHERE id = 5 -- v5,1,5
ALTER TABLE t REPLACE PARTITIONED BY WITH CLUSTER BY (p, id) DRY RUN
ALTER TABLE t REPLACE PARTITIONED BY WITH CLUSTER BY (p, id)
OPTIMIZE t FULL WHERE id > 2
ALTER TABLE t DROP FEATURE clustering
RESTORE TABLE t TO VERSION AS OF 1 DRY RUN
ANALYZE TABLE t COMPUTE DELTA STATISTICS
DESCRIBE WORKLOAD t FOR QUERIES FROM 'log.csv' OPTIONS (format = 'csv', textColumn = 'q', countColumn = 'n', loggedAs = 'sales')
ADVISE t FOR 'id = 1'
ADVISE UNDER 'lake' INCLUDE 't' EXCLUDE 'u' FOR QUERIES FROM 'log.sql'
OPTIMIZE t DRY RUN FOR QUERIES FROM 'log.sql'
DESCRIBE HEALTH t
DESCRIBE HEALTH UNDER 'lake' EXCLUDE 'c'
DESCRIBE DETAIL t
DESCRIBE HISTORY t
MAINTAIN 'lake' INCLUDE 't', 'u' EXCLUDE 'c' TIME LIMIT '1h' KEEP VORDER FOR QUERIES FROM 'log.sql'
CHECK TABLE t
CHECK STORE 'lake'
FSCK REPAIR TABLE t DRY RUN
GENERATE symlink_format_manifest FOR TABLE t
SELECT count(*), sum(id) FROM t -- 7,24
