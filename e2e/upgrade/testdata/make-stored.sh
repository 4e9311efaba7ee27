#!/usr/bin/env bash
# Made the folder "stored" with the real allot command of commit 3ad2019. The result
# is committed, so there is no need to run this again. To do so, from the root of a
# full clone on which scripts/test has run:
#
#	go run ./internal/testdb/withservers e2e/upgrade/testdata/make-stored.sh
set -euo pipefail
cd "$(dirname "$0")/../../.."
. scripts/tools.sh
PATH=$cache/mysql/bin:$PATH
stored=$PWD/e2e/upgrade/testdata/stored
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

git archive 3ad2019 | tar -x -C "$work"
go -C "$work" build -o bin/ ./cmd/allot
PATH=$work/bin:$PATH
rm -rf "$stored"
mkdir -p "$stored"
cd "$stored"

# record ARGUMENT... runs allot, and prints the arguments and the last line of its
# output with a tab between them. The test runs the same arguments with today's code.
record() {
	local output
	output=$(allot "$@")
	printf '%s\t%s\n' "$*" "${output##*$'\n'}"
}

# fill KIND uses every scheme on the database in ALLOT_DSN. A dump that is loaded on
# another server counts as a failover, and its counters jump. So they start far above
# any jump, or a jump could hide a counter that had gone back to 0. A jump grows with
# the age of the dump, so every limit and fence leaves room for fifteen years.
fill() {
	mkdir "$1"
	export ALLOT_REDIS=$ALLOT_TEST_REDIS ALLOT_REDIS_PREFIX=$name-$1:
	allot migrate up
	allot tag create plain
	allot tag create high --start 4000000000000000001 --step 500 --max-step 5000
	allot tag create narrow --start 1000000001 --step 10 --max-step 10 --limit int32 --max-rate 1
	allot tag create advanced
	allot tag advance advanced --past 3000000000000000000
	allot tag create strict --start 2000000000000000001
	allot tag create cached --start 5000000000000000001
	allot ticket
	allot tag advance allot:ticket --past 1000000000000000000
	allot serial daily --format 'ORD-{date}-{n:6}' --zone Asia/Shanghai --past 1207
	allot serial yearly --format 'INV-{yyyy}-{n:8}'
	allot import leaf --ahead 1000000
	if [[ $1 != sqlite ]]; then allot adopt begin --table orders --tag adopted --fence 7000000000000000000; fi

	# A process that is killed leaves its Snowflake lease behind.
	mkfifo "$work/$1.ids"
	allot snowflake --layout js -n 100000000 >"$work/$1.ids" &
	{ read -r _ && kill -9 $!; } <"$work/$1.ids"
	wait $! || true

	{
		for tag in plain high narrow advanced imported; do record next "$tag" -n 3; done
		if [[ $1 != sqlite ]]; then record next adopted; fi
		record next strict --mode ordered -n 3
		record next cached --mode redis -n 3
		record ticket -n 3
		record serial daily -n 3
		record serial yearly -n 3
		record snowflake -n 3
	} >"$1/issued.tsv"
	redis-cli -u "$ALLOT_REDIS" --raw hgetall "$ALLOT_REDIS_PREFIX{cached}" | paste - - >"$1/redis-hash.tsv"
	redis-cli -u "$ALLOT_REDIS" del "$ALLOT_REDIS_PREFIX{cached}"
}

name=shop_$RANDOM
leaf_table="CREATE TABLE leaf_alloc (biz_tag VARCHAR(128) PRIMARY KEY, max_id BIGINT, step INT);
	INSERT INTO leaf_alloc VALUES ('imported', 6000000000000000001, 2000);"

# from_mysql KIND URL CLIENT DUMP_COMMAND...
from_mysql() {
	local address=${2#*@}
	address=${address%/}
	local login=(--no-defaults --user=root "--host=${address%:*}" "--port=${address#*:}")
	"$3" "${login[@]}" -e "CREATE DATABASE $name; USE $name; $leaf_table CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY)"
	ALLOT_DSN=$2$name fill "$1"
	"$4" "${login[@]}" "${@:5}" --single-transaction --skip-comments --skip-extended-insert "$name" >"$1/dump.sql"
	"$3" "${login[@]}" -e "DROP DATABASE $name"
}
from_mysql mysql "$ALLOT_TEST_MYSQL" mysql mysqldump --set-gtid-purged=OFF
from_mysql mariadb "$ALLOT_TEST_MARIADB" mariadb mariadb-dump

postgres=${ALLOT_TEST_POSTGRES/\/postgres\?//$name?}
psql "$ALLOT_TEST_POSTGRES" -c "CREATE DATABASE $name"
psql "$postgres" -c "$leaf_table CREATE TABLE orders (id BIGSERIAL PRIMARY KEY)"
ALLOT_DSN=$postgres fill postgres
# Comments, blank lines and psql's own commands are left out, so that a driver can load it.
pg_dump --inserts --no-owner "$postgres" | grep -Ev '^(--|\\|$)' >postgres/dump.sql
psql "$ALLOT_TEST_POSTGRES" -c "DROP DATABASE $name"

python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])' "$work/ids.db" "$leaf_table"
ALLOT_DSN=sqlite:$work/ids.db fill sqlite
cp "$work/ids.db" sqlite/

allot snowflake --worker 7 --state-file "$work/snowflake.state" -n 3 | tail -1 >snowflake-issued.txt
cp "$work/snowflake.state" .

export ALLOT_KEY=000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f
for width in '--digits 6' '--digits 12' '--digits 18' '--bits 20' '--bits 53' '--bits 63'; do
	for text in '' --text; do
		for tag in order Invoice; do
			# shellcheck disable=SC2086 # each variable holds several arguments, or none
			record opaque encode "$tag" 654321 $width $text
		done
	done
done >public-ids.tsv
