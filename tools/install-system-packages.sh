#!/bin/sh
# Installs whichever of the system packages for the demo and the tests are missing.
set -eu

packages="cmake g++ git libvulkan-dev mesa-vulkan-drivers ninja-build python3-dev python3-venv spirv-tools
vulkan-tools vulkan-validationlayers $*"

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu, so make sure that its equivalents of these are installed:" $packages >&2
  exit 0
fi

missing=""
for package in $packages; do
  dpkg-query --show --showformat '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

sudo=""
[ "$(id -u)" -eq 0 ] || sudo=sudo
echo "Installing$missing"
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-remove --no-install-recommends $missing >/dev/null
