# shellcheck shell=bash
# Sourced by the other scripts: moves to the project's root, finds the tools, and builds.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
export TOOLS="${XDG_CACHE_HOME:-$HOME/.cache}/stagelight-tests"
export PATH="$PATH:${CARGO_HOME:-$HOME/.cargo}/bin:$TOOLS/nextest/bin"

# Cargo compiles the Perfetto SDK's C++ for each profile and target directory, and each time takes
# minutes. Through ccache, only the first does. Setting CXX instead would have Cargo start again
# whenever it is run without these scripts.
export PATH=/usr/lib/ccache:$PATH

# Cargo picks the dependencies' features by the packages that are selected. So every build selects
# them all, and narrows by target, lest the dependencies be compiled once for each selection.
export CARGO_FLAGS=(--workspace --locked --features stagelight-layer/planted-panics)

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

# artifacts CARGO_BUILD_ARGUMENT...: builds, and prints the path of each program and shared library
# other than tests. Only Cargo knows where it puts them.
artifacts() {
  cargo build --message-format=json-render-diagnostics "$@" | jq --raw-output '
    select(.reason == "compiler-artifact" and (.profile.test | not))
    | .executable // (select(any(.target.kind[]; . == "cdylib")) | .filenames[] | select(endswith(".so")))'
}

# Builds the layer exactly as users get it, and prints its path.
released_layer() {
  artifacts --release --locked -p stagelight-layer
}

# Has the command carry that layer, which build.rs would otherwise build a second time.
carry_layer() {
  STAGELIGHT_LAYER_LIBRARY=$(released_layer)
  export STAGELIGHT_LAYER_LIBRARY
}

# build_programs PROFILE TARGET_FLAG...: builds the command and these targets, and links them all
# into one directory, where the tests and the benchmarks find them by name.
build_programs() {
  local profile=$1 paths path
  shift
  carry_layer
  paths=$(artifacts "${CARGO_FLAGS[@]}" --profile "$profile" --bins "$@")
  STAGELIGHT_TEST_PROGRAMS=$(realpath -m "${CARGO_TARGET_DIR:-target}/programs/$profile")
  SIM_DRIVER_LIBRARY=$STAGELIGHT_TEST_PROGRAMS/libsim_driver.so
  export STAGELIGHT_TEST_PROGRAMS SIM_DRIVER_LIBRARY
  mkdir -p "$STAGELIGHT_TEST_PROGRAMS"
  ln -sf "$STAGELIGHT_LAYER_LIBRARY" "$STAGELIGHT_TEST_PROGRAMS/libstagelight.so"
  while read -r path; do
    case $path in
      */libstagelight_layer.so) ln -sf "$path" "$STAGELIGHT_TEST_PROGRAMS/libstagelight_planted.so" ;;
      *) ln -sf "$path" "$STAGELIGHT_TEST_PROGRAMS" ;;
    esac
  done <<<"$paths"
}

# The target flags of the workloads that need no Perfetto SDK. They bring the simulated driver along.
export WORKLOADS=(--example={workload,cost,game,last_thread,scripted})
