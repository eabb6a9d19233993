#!/usr/bin/env bash
# Makes sure that this machine has what the named jobs need:
#   setup.sh build|test|lint|spark|stores|arm64|browser|fuzz|bench ...
# On Debian and Ubuntu it installs what is missing. Elsewhere it names it.
set -euo pipefail
cd "$(dirname "$0")/.."

missing=()

# need PACKAGE CHECK...: the Debian package to install when the check fails.
need() {
    "${@:2}" >/dev/null 2>&1 || missing+=("$1")
}

has_header() {
    echo "#include <$1>" | "${CC:-cc}" -E -x c -
}

has_python() {
    python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))'
}

has_python_headers() {
    test -e "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h"
}

has_libfuzzer() {
    echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' | clang -fsanitize=fuzzer -x c - -o /dev/null
}

has_java() {
    java -version 2>&1 | grep -qE 'version "(1[7-9]|[2-9][0-9])'
}

look_for() {
    case $1 in
    build)
        need build-essential has_header stdio.h
        need cmake command -v cmake
        need pkg-config command -v pkg-config
        need libsnappy-dev pkg-config snappy
        need libzstd-dev pkg-config libzstd
        need liblz4-dev pkg-config liblz4
        need libdeflate-dev pkg-config libdeflate
        need libbrotli-dev pkg-config libbrotlidec libbrotlienc
        need libjson-c-dev pkg-config json-c
        need libxxhash-dev pkg-config libxxhash
        need libutf8proc-dev pkg-config libutf8proc
        need libpcre2-dev pkg-config libpcre2-8
        need libssl-dev pkg-config libcrypto
        need libcurl4-openssl-dev pkg-config libcurl
        need libexpat1-dev pkg-config expat
        need zlib1g-dev pkg-config zlib
        need libedit-dev pkg-config libedit
        need libcsv-dev has_header csv.h
        need libroaring-dev has_header roaring/roaring.h
        need tzdata test -e "${TZDIR:-/usr/share/zoneinfo}/Europe/Paris"
        ;;
    test)
        need libcmocka-dev pkg-config cmocka
        need python3-dev has_python_headers
        need git command -v git
        need python3-venv has_python
        ;;
    lint)
        need clang-format command -v clang-format
        need clang-tidy command -v clang-tidy
        need libfuse3-dev pkg-config fuse3
        need python3-venv has_python
        ;;
    fuzz)
        need clang command -v clang
        need libclang-rt-dev has_libfuzzer
        ;;
    spark)
        need default-jre-headless has_java
        need maven command -v mvn
        need python3-venv has_python
        ;;
    arm64)
        need gcc-aarch64-linux-gnu command -v aarch64-linux-gnu-gcc
        need libc6-dev-arm64-cross test -e /usr/aarch64-linux-gnu/include/stdio.h
        need qemu-user command -v qemu-aarch64
        ;;
    browser)
        need chromium command -v chromium chromium-browser
        ;;
    stores)
        need npm command -v npm
        need openssl command -v openssl
        need libfuse3-dev pkg-config fuse3
        need fuse3 command -v fusermount3
        need python3-venv has_python
        ;;
    bench)
        need npm command -v npm
        need python3-venv has_python
        ;;
    *)
        echo "usage: $0 build|test|lint|spark|stores|arm64|browser|fuzz|bench ..." >&2
        exit 2
        ;;
    esac
}

find_missing() {
    missing=()
    for job in "$@"; do
        look_for "$job"
    done
}

give_up() {
    echo "$1" >&2
    printf '  %s\n' "${missing[@]}" | sort -u >&2
    exit 1
}

install_missing() {
    command -v apt-get >/dev/null || give_up "Install your system's equivalent of these Debian packages, and try again:"
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    if [ "$(id -u)" -ne 0 ]; then
        command -v sudo >/dev/null || give_up "There is no sudo. Install these packages as root, and try again:"
        as_root=(sudo "${as_root[@]}")
    fi
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq || echo "Some package lists are out of date; going on with the rest." >&2
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# The copy of requirements.txt marks an environment as whole and current.
make_environment() {
    if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
        python3 -m venv --clear .venv
    fi
    if [ "$1" = newest ] || ! cmp -s requirements.txt .venv/requirements.txt; then
        echo "Installing Python packages into .venv"
        .venv/bin/python -m pip install --quiet --disable-pip-version-check --upgrade -r requirements.txt
        cp requirements.txt .venv/
    fi
}

# Delta's package chooses the version of Spark. mypy needs it too, for its types.
install_spark() {
    [ -x .venv/bin/pyspark ] && .venv/bin/python -c 'import grpc_status' 2>/dev/null && return
    echo "Installing Spark and Delta into .venv"
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile delta-spark 'pyspark[connect]'
}

# They have to match both packages.
install_jars() {
    local jars=.venv/delta-jars spark delta
    [ -d $jars ] && return
    read -r spark delta < <(.venv/bin/python -c 'from importlib.metadata import version as v
print(v("pyspark").rpartition(".")[0], v("delta-spark"))')
    for artifact in "delta-spark_${spark}_2.13" delta-storage; do
        mvn -q -B dependency:copy "-Dartifact=io.delta:$artifact:$delta" "-DoutputDirectory=$PWD/$jars.partial"
    done
    mv $jars.partial $jars
}

# Only the text of lakebench's queries is used, so the packages that it pins are left out.
install_tpch() {
    compgen -G '.venv/lib/*/site-packages/lakebench-2.2.0.*' >/dev/null && [ -x .venv/bin/tpchgen-cli ] && return
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps tpchgen-cli==4.0.0 lakebench==2.2.0
}

# Debian has neither, so MinIO comes from conda-forge and Azurite from npm.
install_servers() {
    local servers=.venv/servers conda
    if [ ! -x $servers/minio/bin/minio ] && ! command -v minio >/dev/null; then
        conda=$(command -v micromamba || command -v mamba || command -v conda) || {
            echo "Install micromamba, or put MinIO's server on the PATH as minio, and try again." >&2
            exit 1
        }
        echo "Installing MinIO into $servers"
        "$conda" create -q -y -p "$PWD/$servers/minio" --override-channels -c conda-forge minio-server >/dev/null
    fi
    if [ ! -x $servers/node_modules/.bin/azurite-blob ]; then
        echo "Installing Azurite into $servers"
        npm install --silent --no-audit --no-fund --prefix $servers azurite
    fi
}

find_missing "$@"
if [ ${#missing[@]} -gt 0 ]; then
    install_missing
    find_missing "$@"
    [ ${#missing[@]} -eq 0 ] || give_up "These are installed but can't be used; they may be too old:"
fi

case " $* " in
*" bench "*) make_environment newest ;;
*" test "* | *" lint "* | *" spark "* | *" stores "*) make_environment current ;;
esac

case " $* " in
*" bench "* | *" test "*) install_tpch ;;
esac

case " $* " in
*" spark "*)
    install_spark
    install_jars
    ;;
*" lint "*) install_spark ;;
esac

case " $* " in
*" stores "*) install_servers ;;
esac
