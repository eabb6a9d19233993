"""The wheel, on a system that has glibc 2.28, Python 3.10 and nothing else."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from harness import Shoal, read_deltalake
from harness.bucket import Bucket
from tests.stores.helpers import certify

ROOT = Path(__file__).parents[2]
TOOLCHAIN = ROOT / "build" / "manylinux"
PACKAGES = "usr/lib/python3.10/site-packages"
CONTAIN = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
PARIS = "SELECT string(from_utc_timestamp(TIMESTAMP '2024-07-01 12:00:00', 'Europe/Paris')) AS time"


@pytest.fixture(scope="module")
def wheel():
    (wheel,) = (ROOT / "dist").glob("shoal-*-cp310-abi3-manylinux_2_28_x86_64.whl")
    return wheel


class BareSystem:
    def __init__(self, root):
        self.root = root

    def run(self, *command, fails=False):
        variables = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        done = subprocess.run(
            [*CONTAIN, f"--root={self.root}", *command], env=variables, capture_output=True, text=True, check=False
        )
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stderr if fails else done.stdout

    def python(self, script, **options):
        return self.run("/usr/bin/python3.10", "-c", script, **options)

    def shoal(self, *arguments, **options):
        return self.run("/usr/bin/shoal", *arguments, **options)


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    if subprocess.run([*CONTAIN, "true"], capture_output=True).returncode:
        pytest.skip("a namespace is not permitted")
    root, python = tmp_path_factory.mktemp("system"), TOOLCHAIN / "python"
    for folder in ("proc", "tmp", "lib64"):
        (root / folder).mkdir()
    for name in ("ld-linux-x86-64", "libc", "libm", "libdl", "libpthread", "librt", "libresolv", "libutil"):
        (library,) = (TOOLCHAIN / "compiler").glob(f"*/sysroot/lib64/{name}.so.[0-9]")
        shutil.copy(library, root / "lib64")
    unused = shutil.ignore_patterns("site-packages", "test", "idlelib", "ensurepip", "config-*")
    shutil.copytree(python / "lib" / "python3.10", root / "usr" / "lib" / "python3.10", ignore=unused)
    pip = [python / "bin" / "python3.10", "-m", "pip", "install", "--quiet", "--no-index", "--ignore-installed"]
    subprocess.run([*pip, "--prefix", "/usr", "--root", root, wheel], check=True)
    shutil.copy(python / "bin" / "python3.10", root / "usr" / "bin")
    command = root / "usr" / "bin" / "shoal"
    command.write_text("#!/usr/bin/python3.10\n" + command.read_text().partition("\n")[2])
    return root


@pytest.fixture
def system(installed, tmp_path):
    """Its files are hard links: remove one before changing it."""
    subprocess.run(["cp", "-al", installed, tmp_path / "system"], check=True)
    return BareSystem(tmp_path / "system")


def test_the_package_and_the_command_write_change_and_cluster_a_table(system):
    said = system.python("""if True:
        import os, shoal
        session = shoal.connect()
        for codec in ("snappy", "zstd", "gzip", "lz4_raw", "brotli"):
            session.conf.set("spark.sql.parquet.compression.codec", codec)
            rows = session.sql(f"SELECT id, upper('é{codec}') AS codec, md5(string(id)) AS digest FROM range(2000)")
            shoal.write("/t", rows, "append", session=session, options={"delta.enableDeletionVectors": True})
        shoal.Table("/t").delete("string(id) RLIKE '7$'")
        print(os.confstr("CS_GNU_LIBC_VERSION"), shoal.Table("/t").optimize(cluster_by=["id"])["numFilesRemoved"])""")
    assert said == "glibc 2.28 5\n"
    (system.root / "gone.csv").write_text("id\n1\n2\n")
    system.shoal("sql", "DELETE FROM delta.`/t` WHERE id IN (SELECT id FROM csv.`/gone.csv`)")
    kept = [number for number in range(2000) if number % 10 != 7 and number not in (1, 2)]
    assert sorted(read_deltalake(system.root / "t")["id"].to_pylist()) == sorted(kept * 5)
    assert Shoal(system.root).value("SELECT count(DISTINCT codec) FROM delta.`./t` WHERE codec LIKE 'É%'") == 5


def test_the_shell_knows_the_terminal(system):
    ours, theirs = pty.openpty()
    command, variables = [*CONTAIN, f"--root={system.root}", "/usr/bin/shoal", "sql"], {"TERM": "xterm-256color"}
    with subprocess.Popen(command, env=variables, stdin=theirs, stdout=theirs, stderr=theirs) as shell:
        os.close(theirs)
        shown = b""
        while b"shoal> " not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, b"\x04")
    os.close(ours)
    assert (shell.returncode, b"dumb terminal" in shown) == (0, False)


def test_time_zones_come_with_it(system):
    assert "14:00:00" in system.shoal("sql", PARIS)
    assert "14:00:00" in system.python(f"import shoal; shoal.connect().sql({PARIS!r}).show()")
    shutil.rmtree(system.root / PACKAGES / "shoal" / "data" / "zoneinfo")
    assert "INVALID_TIMEZONE" in system.shoal("sql", PARIS, fails=True)


@pytest.mark.parametrize(
    "trusted",
    [f"{PACKAGES}/shoal/data/cacert.pem", "etc/ssl/certs/ca-certificates.crt", "etc/pki/tls/certs/ca-bundle.crt"],
)
def test_a_bucket_is_verified_by_the_systems_authorities_or_else_its_own(system, tmp_path, trusted):
    bucket = Bucket()
    certificate = certify(bucket, tmp_path)
    options = {"endpoint": f"https://127.0.0.1:{bucket.server_port}", "token": "token", "max_retries": "0"}
    script = f"""if True:
        import shoal
        session = shoal.connect(storage_options={options})
        for _ in range(2):
            shoal.write("gs://bucket/t", session.sql("SELECT * FROM range(100)"), "append", session=session)
        shoal.Table("gs://bucket/t", session=session).optimize()"""
    with bucket:
        assert "certificate" in system.python(script, fails=True) and not bucket.objects
        (system.root / trusted).parent.mkdir(parents=True, exist_ok=True)
        (system.root / trusted).unlink(missing_ok=True)
        shutil.copy(certificate, system.root / trusted)
        system.python(script)
        flags = [f"--conf=shoal.storage.{key}={value}" for key, value in options.items()]
        counted = system.shoal("sql", *flags, "--format=json", "SELECT count(*) AS n FROM delta.`gs://bucket/t`")
    assert json.loads(counted) == {"n": 200}
    assert b"OPTIMIZE" in bucket.objects[f"t/_delta_log/{2:020}.json"][0]


@pytest.mark.parametrize("library", ["libexpat.so.1", "libz.so.1", "libstdc++.so.6", "libgcc_s.so.1"])
def test_a_wheel_that_needed_a_common_library_would_fail_there(system, installed, library):
    extension = f"{PACKAGES}/shoal/_native.abi3.so"
    (system.root / extension).unlink()
    patch = [Path(sys.executable).with_name("patchelf"), "--add-needed", library, "--output", system.root / extension]
    subprocess.run([*patch, installed / extension], check=True)
    assert f"{library}: cannot open shared object file" in system.python("import shoal", fails=True)


def test_a_program_built_for_this_machines_glibc_would_fail_there(system):
    subprocess.run(["cc", "-xc", "-", "-o", system.root / "newer"], input=b"int main(void) {}", check=True)
    assert re.search(r"version `GLIBC_2\.3\d' not found", system.run("/newer", fails=True))


def test_each_library_inside_has_its_licence(wheel):
    packages = {"crypto": "openssl", "ssl": "openssl", "tinfo": "ncurses", "com_err": "krb5", "z": "zlib"}
    packages |= {"k5crypto": "krb5", "gssapi_krb5": "krb5", "krb5support": "krb5", "pcre2-8": "pcre2"}
    names = "\n".join(zipfile.ZipFile(wheel).namelist())
    libraries = set(re.findall(r"^shoal\.libs/lib(.+?)(?:-own)?-[0-9a-f]{8}\b", names, re.MULTILINE))
    licensed = re.findall(r"\.dist-info/licenses/([^/]+)/.+", names)
    assert len(libraries) > 15
    for library in [*libraries, "snappy", "tzdata", "ca-certificates"]:
        assert any(packages.get(library, library) in folder for folder in licensed), library
