package catalog

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/allot/allot/internal/core/sqltext"
)

// A Querier scans the rows of a query into the slice that dest points to.
type Querier interface {
	Select(ctx context.Context, dest any, query string, args ...any) error
}

// A Column is a column of an application's table.
type Column struct {
	Table
	Name string `db:"name"`
	Type string `db:"type"` // in lower case, such as "int unsigned"

	Primary  bool `db:"is_primary"` // it is the primary key, or a part of it
	Indexed  bool `db:"is_indexed"` // it is the first column of a full B-tree index
	Readable bool `db:"readable"`   // the user may select it
}

func (c Column) String() string { return c.Table.String() + "." + Table{Name: c.Name}.String() }

var (
	integerType = regexp.MustCompile(`^(tiny|small|medium|big|)int(?:eger)?\b`)
	decimalType = regexp.MustCompile(`^(?:decimal|numeric)(?:\((\d+),0\)|$)`)
)

// Capacity returns the largest ID that fits in c, or 0 if its type is not for
// whole numbers.
func (c Column) Capacity() int64 {
	if m := decimalType.FindStringSubmatch(c.Type); m != nil {
		if digits, _ := strconv.Atoi(m[1]); digits > 0 && digits < 19 {
			return int64(math.Pow10(digits)) - 1
		}
		return math.MaxInt64
	}
	m := integerType.FindStringSubmatch(c.Type)
	if m == nil {
		return 0
	}
	bits := map[string]int{"tiny": 7, "small": 15, "medium": 23, "": 31, "big": 63}[m[1]]
	if strings.Contains(c.Type, "unsigned") {
		bits = min(bits+1, 63)
	}
	return math.MaxInt64 >> (63 - bits) // 2^bits - 1
}

// Narrowest returns the column that a rising ID outgrows first. It ignores those of
// others that do not hold whole numbers.
func Narrowest(key Column, others ...Column) Column {
	for _, c := range others {
		if fits := c.Capacity(); fits > 0 && fits < key.Capacity() {
			key = c
		}
	}
	return key
}

// Named returns the columns that a name can mean: the one with exactly that name, or
// else those that differ from it only by case.
func Named(columns []Column, name string) []Column {
	if i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return columns[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return !strings.EqualFold(c.Name, name) })
}

// Columns describes the columns of t. For a missing table it returns none, and no
// error, because on PostgreSQL an error would abort the transaction that q may be in.
func Columns(ctx context.Context, q Querier, d sqltext.Dialect, t Table) ([]Column, error) {
	var columns []Column
	args := []any{t.Schema, t.Name}
	if d.IsMySQL() {
		args = slices.Repeat(args, 2)
	}
	err := q.Select(ctx, &columns, selectColumns(d), args...)
	for i := range columns {
		columns[i].Table = t
	}
	return columns, err
}

// selectColumns selects a [Column] for each column of a table. Parameters: the schema
// and the table's name, which MySQL and MariaDB take twice.
//
// The /*! */ comments, which only newer servers run, leave out invisible indexes.
// Every integer column of SQLite counts as a BIGINT, since it stores 64 bits whatever
// the declared type.
func selectColumns(d sqltext.Dialect) string {
	return Pick(d, `SELECT column_name AS name, column_type AS type, column_key = 'PRI' AS is_primary, FIND_IN_SET('select', privileges) > 0 AS readable,
  column_name IN (SELECT column_name FROM information_schema.statistics WHERE `+MySQLTable+` AND seq_in_index = 1 AND index_type = 'BTREE'
    /*!80000 AND is_visible = 'YES' */ /*M!100600 AND ignored = 'NO' */) AS is_indexed
FROM information_schema.columns WHERE `+MySQLTable+` ORDER BY ordinal_position`,

		`SELECT attname AS name, `+PostgresType+` AS type, has_column_privilege(attrelid, attnum, 'SELECT') AS readable,
  EXISTS (SELECT 1 FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey)) AS is_primary,
  EXISTS (SELECT 1 FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am ON pg_am.oid = i.relam
    WHERE indrelid = attrelid AND indkey[0] = attnum AND indisvalid AND indpred IS NULL AND amname = 'btree') AS is_indexed
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = `+PostgresTable+` AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,

		`SELECT c.name AS name, CASE WHEN c.type LIKE '%int%' THEN 'bigint' ELSE lower(c.type) END AS type, c.pk > 0 AS is_primary, 1 AS readable,
  c.pk = 1 OR EXISTS (SELECT 1 FROM pragma_index_list(asked.t, asked.s) i, pragma_index_info(i.name, asked.s) k
    WHERE NOT i.partial AND k.seqno = 0 AND k.cid = c.cid) AS is_indexed
FROM (SELECT COALESCE(NULLIF(?, ''), 'main') AS s, ? AS t) asked, pragma_table_info(asked.t, asked.s) c ORDER BY c.cid`)
}

// References returns the columns that have a foreign key to c and may be narrower than
// it. Only PostgreSQL has such columns. MySQL and MariaDB require both ends of a
// foreign key to be of the same type.
func (c Column) References(ctx context.Context, q Querier, d sqltext.Dialect) (columns []Column, err error) {
	if d == sqltext.Postgres {
		err = q.Select(ctx, &columns, Bind(d, selectReferences), c.Schema, c.Table.Name, c.Name)
	}
	return columns, err
}

const selectReferences = `SELECT nspname AS table_schema, relname AS table_name, attname AS name, ` + PostgresType + ` AS type
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_type ON pg_type.oid = atttypid
WHERE (attrelid, attnum) IN (
  SELECT conrelid, conkey[array_position(confkey, attnum)] FROM pg_constraint JOIN pg_attribute ON attrelid = confrelid
  WHERE contype = 'f' AND confrelid = ` + PostgresTable + ` AND attname = ?::text AND attnum = ANY (confkey)) ORDER BY 1, 2, 3`

// SelectHighest returns a query for c's highest value up to a bound. It finds no row
// if there is no such value. If c is Indexed, it reads only one entry of the index.
func (c Column) SelectHighest(d sqltext.Dialect, upTo int64) string {
	// Without the cast, a prepared statement on PostgreSQL would fail once the column had
	// been widened.
	return fmt.Sprintf("SELECT %[1]s%[2]s AS id FROM %[3]s t WHERE %[1]s <= %[4]d ORDER BY %[1]s DESC LIMIT 1",
		"t."+d.Quote(c.Name), Pick(d, "", "::bigint", ""), c.Table.SQL(d), upTo)
}

// HighestID returns the highest positive value of c up to a bound, or 0.
func (c Column) HighestID(ctx context.Context, q Querier, d sqltext.Dialect, upTo int64) (int64, error) {
	var rows []struct {
		ID int64 `db:"id"`
	}
	if err := q.Select(ctx, &rows, c.SelectHighest(d, upTo)); err != nil || len(rows) == 0 {
		return 0, err
	}
	return max(rows[0].ID, 0), nil
}
