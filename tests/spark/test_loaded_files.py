"""COPY INTO's record of files, and the names of files, as Spark sees them."""

from harness import delta, latest_version


def test_sparks_checkpoint_keeps_the_record_of_loaded_files(spark, shoal):
    path = shoal.folder / "t"
    copy = f"COPY INTO {delta(path)} FROM 'in' FILEFORMAT = JSON"
    (shoal.folder / "in").mkdir()
    (shoal.folder / "in" / "a").write_text('{"id": 1}')
    shoal.sql(f"""CREATE TABLE {delta(path)} (id INT) TBLPROPERTIES (delta.checkpointInterval = 2,
        delta.setTransactionRetentionDuration = 'interval 0 seconds'); {copy}""")
    spark.sql(f"INSERT INTO {delta(path)} VALUES (2)")
    assert latest_version(path) == 2
    for version in range(2):
        (path / "_delta_log" / f"{version:020}.json").unlink()
    assert shoal.row(copy)["num_skipped_files"] == 1


def test_files_are_named_as_spark_names_them(spark, shoal):
    table = delta(shoal.folder / "a table")
    shoal.sql(f"CREATE TABLE {table} PARTITIONED BY (p) AS SELECT 1 AS id, 'x y%' AS p")
    (shoal.folder / "a b+c.json").write_text('{"id": 1}')
    for source in (table, f"json.`{shoal.folder}/a b+c.json`"):
        query = f"""SELECT _metadata.file_path, _metadata.file_name, _metadata.file_size, input_file_name(),
            unix_millis(_metadata.file_modification_time) AS ms FROM {source}"""
        assert shoal.rows(query) == [row.asDict() for row in spark.sql(query).collect()]
