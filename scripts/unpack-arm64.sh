#!/usr/bin/env bash
# Unpacks Debian's arm64 libraries into .tools/arm64, to build for that architecture. It installs none of them.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD/.tools/arm64
[ ! -d "$root" ] || exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial .tools
touch "$work/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1 -o APT::Sandbox::User=root
     -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work" -o "Dir::Cache::Archives=$work/archives")
read -ra packages <<<"$(scripts/install-packages.sh --list libraries)"
echo "Unpacking into .tools/arm64: ${packages[*]}"
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends -y "${packages[@]}" >/dev/null
for package in "$work"/archives/*.deb; do dpkg-deb -x "$package" "$work/root"; done
mv "$work/root" "$root"
