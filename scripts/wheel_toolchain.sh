#!/usr/bin/env bash
# Gathers what a wheel for glibc 2.28 is built from: wheel_toolchain.sh FOLDER
#   compiler/  GCC, with the headers and libraries of glibc 2.28
#   usr/       Shoal's libraries, built for that glibc
#   data/      what goes into the package beside them: time zones, terminals, certificate authorities, licences
#   python/    a Python that runs on that glibc, for the tests
set -euo pipefail

root=$(realpath -m "$1")
script=$(realpath "$0")
tools=$(dirname "$script")/../.venv/bin
cmp -s "$0" "$root/made-by" && exit
if [ "$(uname -m)" != x86_64 ] || ! command -v micromamba >/dev/null; then
    echo "The wheel is built on x86-64, with micromamba. Install that, or build for this machine with pip install ." >&2
    exit 1
fi
echo "Installing a compiler and libraries for glibc 2.28 into $1"
rm -rf "$root"

create() {
    micromamba create -q -y --override-channels -c conda-forge -p "$root/$1" "${@:2}" >/dev/null
}
create compiler gcc_impl_linux-64=12 libstdcxx-devel_linux-64=12 sysroot_linux-64=2.28
create python python=3.10
# Libraries look for their settings under the prefix, which must not be a folder that anyone could make on a user's
# machine. Later builds of libcurl need ICU, and with it the C++ library and 30 MiB of data.
create usr --relocate-prefix /usr --always-copy zstd lz4-c libdeflate brotli json-c xxhash libutf8proc pcre2 openssl \
    'libcurl<8.21' expat zlib libedit 'croaring>=4' tzdata ca-certificates
cd "$root/usr"

# conda-forge has no libcsv, and its Snappy needs the C++ library, of which a process can't safely load a second copy.
# So these two are the system's, and Snappy is linked in whole. The link fails if either needs a newer glibc.
cp "$(pkg-config --variable=includedir snappy)"/snappy-c.h /usr/include/csv.h include/
cp "$(cc -print-file-name=libsnappy.a)" "$(cc -print-file-name=libcsv.so.3)" lib/
ln -s libcsv.so.3 lib/libcsv.so
cat >lib/pkgconfig/snappy.pc <<END
Name: snappy
Description: Snappy, with the little that it needs of the C++ library
Version: $(pkg-config --modversion snappy)
Libs: -L/usr/lib -lsnappy -l:libstdc++.a
END

# auditwheel takes these to be on every system, and leaves them out. Under other names, it copies them in.
for name in libz libexpat; do
    "$tools/patchelf" --set-soname "$name-own.so.1" --output "lib/$name-own.so.1" "lib/$name.so.1"
    ln -sf "$name-own.so.1" "lib/$name.so"
done
"$tools/patchelf" --replace-needed libz.so.1 libz-own.so.1 lib/libcurl.so lib/libssh2.so

data=$root/data
mkdir -p "$data/licenses/"{libcsv,snappy}
cp -rL share/zoneinfo ssl/cacert.pem "$data"
(cd share && cp -L --parents terminfo/*/{alacritty,ansi,dumb,foot,linux,rxvt*,screen*,tmux*,vt100,vt220,xterm*} "$data")
cp /usr/share/doc/libcsv-dev/copyright /usr/share/common-licenses/LGPL-2.1 "$data/licenses/libcsv"
cp /usr/share/doc/libsnappy-dev/copyright "$data/licenses/snappy"
"$tools/python" - conda-meta/*.json <<'END'
import json, pathlib, shutil, sys
for path in sys.argv[1:]:
    package = json.loads(pathlib.Path(path).read_text())
    texts = pathlib.Path(package["extracted_package_dir"], "info", "licenses")
    if texts.exists():
        shutil.copytree(texts, f"../data/licenses/{package['name']}-{package['version']}")
END
cp "$script" "$root/made-by"
