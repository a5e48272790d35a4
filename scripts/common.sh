# shellcheck shell=bash
# Sourced by the other scripts: moves to the project's root, and finds the tools.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
export PATH="$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"
export TOOLS="${XDG_CACHE_HOME:-$HOME/.cache}/stagelight-tests"

# Everything is built in one profile and as one workspace, because each further combination
# compiles the Perfetto SDK again, for minutes.
export CARGO_FLAGS=(--release --workspace --locked)

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of these Debian or Ubuntu packages that are missing.
need_packages() {
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} = 0 ] && return
  echo "Installing ${missing[*]}" >&2
  as_root apt-get -qq update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

# need_command COMMAND PACKAGE
need_command() {
  command -v "$1" >/dev/null || need_packages "$2"
}

# provide NAME INSTALLER...: unless $TOOLS/NAME is complete, calls the installer with that path.
provide() {
  local name=$1
  shift
  [ -e "$TOOLS/.done/$name" ] && return
  echo "Installing $name into $TOOLS" >&2
  rm -rf "${TOOLS:?}/$name"
  mkdir -p "$TOOLS/.done"
  "$@" "$TOOLS/$name"
  touch "$TOOLS/.done/$name"
}

# unpack_from_pypi REQUIREMENT... DIRECTORY
unpack_from_pypi() {
  python3 -m pip --version >/dev/null 2>&1 || need_packages python3-pip
  PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check --no-deps --target "${!#}" "${@:1:$#-1}"
}

# install_from_npm PACKAGE... DIRECTORY
install_from_npm() {
  need_command npm npm
  npm install --silent --prefix "${!#}" "${@:1:$#-1}"
}
