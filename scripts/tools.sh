# Sourced by the other scripts: finds the programs that the tests need, and
# installs those that are missing.
# shellcheck shell=bash

if [[ $OSTYPE == darwin* ]]; then
	cache=$HOME/Library/Caches/allot
else
	cache=${XDG_CACHE_HOME:-$HOME/.cache}/allot
fi
unpacked=$cache/debian
PATH=$PATH:/usr/sbin:$unpacked/usr/lib/chromium:$unpacked/usr/bin:$unpacked/usr/sbin:$cache/nodejs/bin:$cache/java/bin

have() { [[ -x $(command -v "$1") ]]; }

# have_file PATTERN looks in the system and among the unpacked packages.
have_file() { compgen -G "/$1" >/dev/null || compgen -G "$unpacked/$1" >/dev/null; }

# modules prints the folder of each Go module.
modules() {
	printf '%s\n' . e2e examples bench
}

# use_race_detector makes every later go command compile with the race detector,
# including those that tests and the linter run. They then share one build cache,
# and no dependency is compiled twice.
#
# SQLite is C translated to Go, and the pointer checks that come with -race slow it
# greatly, so they are off there. Do not turn off -race itself for one package: the
# linker may then pick its copy of generic code such as sync.Map's, and the detector
# reports races that are none.
use_race_detector() {
	GOFLAGS="$(go env GOFLAGS) -race -gcflags=modernc.org/...=-d=checkptr=0"
	export GOFLAGS GORACE=atexit_sleep_ms=0 # by default a program sleeps for a second as it exits
}

# go_in_workspace ARGUMENT... runs go in a temporary workspace of all the modules.
# There, the pattern "work" names every package of the repository.
go_in_workspace() {
	local workspace module folders=() status=0
	workspace=$(mktemp -d)
	for module in $(modules); do folders+=("$PWD/$module"); done
	GOWORK=$workspace/go.work go work init "${folders[@]}" && GOWORK=$workspace/go.work go "$@" || status=$?
	rm -rf "$workspace"
	return $status
}

# from_conda FOLDER PACKAGE... installs into a folder of the cache.
from_conda() {
	if ! have micromamba; then
		echo "Cannot install ${*:2}: it comes from conda-forge, so install micromamba first." >&2
		return 1
	fi
	echo "Installing ${*:2} in $cache/$1" >&2
	micromamba create --quiet --yes --prefix "$cache/$1" --channel conda-forge "${@:2}" >&2
}

# from_debian PACKAGE... installs as root, and otherwise unpacks into the cache.
from_debian() {
	if ! have apt-get; then
		echo "Cannot install $*: there is no apt-get. Install them by hand." >&2
		return 1
	fi
	local install=(install -qq --yes --no-install-recommends "$@")
	if ((EUID == 0)); then
		echo "Installing $*" >&2
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get "${install[@]}" >&2
		return
	fi
	echo "Unpacking $* in $unpacked" >&2
	local state=$cache/apt deb
	local apt=(apt-get -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Debug::NoLocking=1)
	mkdir -p "$state/lists/partial" "$state/archives/partial" "$unpacked" &&
		"${apt[@]}" update -qq &&
		"${apt[@]}" "${install[@]}" --download-only --reinstall >&2 || return
	for deb in "$state"/archives/*.deb; do
		dpkg-deb --extract "$deb" "$unpacked" || return
	done
	rm -rf "$state"
}

# MariaDB installs a link named mysqld.
have_mysql() {
	[[ -x $cache/mysql/bin/mysqld ]] || { have mysqld && [[ $(mysqld --version) != *MariaDB* ]]; }
}

# install_redis_clients installs what the recipes of docs/redis-protocol.md run on.
# Debian's redis-py and node-redis are too old to send today's handshakes.
install_redis_clients() {
	[[ -x $cache/python/bin/python ]] || from_conda python 'redis-py=7' || return
	have javac || from_conda java 'openjdk>=17' || return
	have node && have npm || from_conda nodejs 'nodejs>=20' || return
	[[ -d $cache/node/node_modules/redis ]] || npm install --silent --prefix "$cache/node" redis@6 >&2
}

# install_tools installs all that it can, and fails if anything is left.
install_tools() {
	local packages=() status=0
	have gcc || packages+=(gcc libc6-dev) # for the race detector
	have mariadbd && have mariadb-install-db || packages+=(mariadb-server mariadb-server-core)
	have mariadb && have mariadb-dump || packages+=(mariadb-client mariadb-client-core)
	have_file usr/lib/galera/libgalera_smm.so || packages+=(galera-4)
	have initdb || have_file 'usr/lib/postgresql/*/bin/initdb' || packages+=(postgresql)
	have pgbouncer || packages+=(pgbouncer)
	have redis-server && have redis-cli || packages+=(redis-server redis-tools)
	have chromium || have google-chrome || packages+=(chromium)
	have promtool || packages+=(prometheus)
	have python3 || packages+=(python3)
	have curl || packages+=(curl)
	if ((${#packages[@]})); then from_debian "${packages[@]}" || status=1; fi
	have_mysql || from_conda mysql 'mysql-server=9' 'mysql-client=9' || status=1
	install_redis_clients || status=1

	local libraries
	for libraries in "$unpacked"/{usr/,}lib/*-linux-gnu{,/pulseaudio}; do
		if [[ -d $libraries ]]; then export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$libraries; fi
	done
	return $status
}
