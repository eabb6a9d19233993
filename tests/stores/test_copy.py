"""COPY INTO from an object store."""

from bench import servers


def test_each_spelling_of_a_bucket_names_the_same_files(shoal, place):
    place.put("in/day=1/a b+c.csv", b"id\n1\nbad\n")
    place.put("in/b.tmp", b"id\n2\n")
    bucket, _, folder = place.url.partition("://")[2].partition("/")
    roots = {
        "s3": ["s3://{}", "s3a://{}"],
        "gs": ["gs://{}", "GS://{}"],
        "az": ["az://{}", f"abfss://{{}}@{servers.ACCOUNT}.dfs.core.windows.net"],
    }
    shoal.sql("CREATE TABLE t (id INT, day INT)")
    for count, root in zip([1, 0], roots[place.kind], strict=True):
        row = shoal.row(f"""COPY INTO t FROM '{root.format(bucket)}/{folder}/in' FILEFORMAT = CSV
            FORMAT_OPTIONS (badRecordsPath = '{place.url}/bad')""")
        assert list(row.values()) == [count, count, count, count, 1 - count, 0]
    assert shoal.rows("SELECT * FROM t") == [{"id": 1, "day": 1}]
    assert shoal.value(f"SELECT record FROM json.`{place.url}/bad`") == "bad"
