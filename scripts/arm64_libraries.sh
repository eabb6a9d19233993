#!/usr/bin/env bash
# Unpacks Debian's arm64 builds of Shoal's libraries into a folder: arm64_libraries.sh FOLDER
# apt runs with lists and a state of its own, and only downloads, so the machine's packages stay as they are.
set -euo pipefail

root=$(realpath -m "$1")
packages=(libsnappy-dev libzstd-dev liblz4-dev libdeflate-dev libbrotli-dev libjson-c-dev libxxhash-dev libutf8proc-dev
    libpcre2-dev libssl-dev libcurl4-openssl-dev libexpat1-dev zlib1g-dev libedit-dev libcsv-dev libroaring-dev
    libcmocka-dev)

cmp -s "$0" "$root/made-by" && exit
echo "Unpacking arm64 libraries into $1"
rm -rf "$root"
state=$root/apt
mkdir -p "$state/lists/partial" "$state/archives/partial"
touch "$state/status"
echo '#clear APT::Update::Post-Invoke-Success;' >"$state/no-hooks"
apt=(apt-get -qq -c "$state/no-hooks" -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state")
"${apt[@]}" update || echo "Some package lists are missing; going on with the rest." >&2
"${apt[@]}" install -y --download-only --no-install-recommends "${packages[@]}"
for package in "$state"/archives/*.deb; do
    dpkg-deb --extract "$package" "$root"
done

# A link to an absolute path would lead to this machine's own files.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
done
# Where a release keeps everything in /usr, programs still look for their loader in /lib.
[ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
rm -rf "$state"
cp "$0" "$root/made-by"
