#!/bin/sh
# Unpacks SwiftShader, the tests' second Vulkan driver, from Debian's chromium-common into FOLDER.
# Chromium is not installed, and the machine's own apt lists are left as they are.
# usage: unpack-swiftshader.sh FOLDER
set -eu

mkdir -p "$1"
root=$(cd "$1" && pwd)
[ ! -e "$root/.complete" ] || exit 0

if ! grep -qs '^ID=debian' /etc/os-release; then
  echo "This is not Debian, so copy vk_swiftshader_icd.json and its library from a Chromium or Chrome into $root" >&2
  exit 0
fi

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/archives/partial"
cat >"$state/apt.conf" <<END
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Dir::State::lists "$state/lists";
Dir::Cache "$state";
Debug::NoLocking "true";
#clear APT::Update;
END

echo "Unpacking SwiftShader into $root"
cd "$state"
# Debian drops a Chromium release when the next one comes, so the lists must be fresh.
# One source that cannot be reached need not stop the others.
apt-get -c apt.conf update -qq || true
apt-get -c apt.conf download -qq chromium-common
dpkg-deb --extract chromium-common_*.deb files
cp files/usr/lib/chromium/libvk_swiftshader.so files/usr/lib/chromium/vk_swiftshader_icd.json "$root"
touch "$root/.complete"
