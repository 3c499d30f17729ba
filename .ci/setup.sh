# What .ci/run and .ci/windows have in common. Both source it from the top of the tree.

if [ -z "${CODEDLIGHT_DATA:-}" ] && [ -d ../shared/data ]; then
    CODEDLIGHT_DATA=$(cd ../shared/data && pwd)
    export CODEDLIGHT_DATA
fi

# Installs the packages that are missing. Only root does so; anybody else goes on without them.
install_from_debian() {
    if [ "$(id -u)" = 0 ] && ! dpkg -s "$@" >/dev/null 2>&1; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
    fi
}

# Building from a copy keeps a stale build folder out of the wheel.
copy_tree() {
    mkdir "$1"
    git ls-files -z | xargs -0 cp --parents -t "$1"
}
