#!/bin/sh
# Readies a Debian machine to run aarch64 Vulkan programs: installs a cross compiler and qemu, and unpacks the arm64
# lavapipe and its libraries into FOLDER. The machine's own apt lists and architectures are left as they are.
# usage: unpack-arm64-vulkan.sh FOLDER
set -eu

mkdir -p "$1"
root=$(cd "$1" && pwd)
"$(dirname "$0")/install-system-packages.sh" g++-aarch64-linux-gnu qemu-user
[ ! -e "$root/.complete" ] || exit 0

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/archives/partial"
touch "$state/status"
cat >"$state/apt.conf" <<END
APT::Architecture "arm64";
#clear APT::Architectures;
APT::Architectures { "arm64"; };
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Dir::State "$state";
Dir::State::status "$state/status";
Dir::Cache "$state";
Debug::NoLocking "true";
#clear APT::Update;
#clear DPkg;
END

echo "Unpacking the arm64 lavapipe into $root"
# One source that has no arm64 need not stop the others.
apt-get -c "$state/apt.conf" update -qq || true
apt-get -c "$state/apt.conf" install -qq --yes --download-only --no-install-recommends mesa-vulkan-drivers libvulkan1

# Debian 12's packages have files in /lib, and Debian 13's only in /usr/lib.
mkdir -p "$root/usr/lib"
ln -sfn usr/lib "$root/lib"
for package in "$state"/archives/lib*.deb "$state"/archives/zlib*.deb "$state"/archives/mesa*.deb; do
  dpkg-deb --fsys-tarfile "$package" >"$state/files.tar"
  tar --extract --file "$state/files.tar" --keep-directory-symlink --directory "$root"
done
touch "$root/.complete"
