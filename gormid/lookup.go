package gormid

import (
	"reflect"
	"slices"
	"strconv"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// rowsPerQuery is how many rows one query looks up. Each is a term of a UNION, and
// SQLite allows 500.
const rowsPerQuery = 100

// rowsNotStored returns the indexes of the rows that are not in the table under their
// own key. It takes no locks, since on MySQL each missing row would lock a gap of the
// index.
func (w *write) rowsNotStored() ([]int, error) {
	var all []int
	for i := range w.rows {
		all = append(all, i)
	}
	if w.stmt.RowsAffected == 0 && w.countIssued() == len(w.rows) {
		return all, nil
	}
	stored, err := w.storedKeys(all, w.primaryKeyColumns(), clause.Where{}, false)
	return slices.DeleteFunc(all, func(i int) bool { return len(stored[i]) > 0 }), err
}

// storedKeys returns, for each of the given rows, the keys of the stored rows that
// have the same values in the named columns. The database does the matching, since
// only it knows whether its collation makes "a" equal to "A".
func (w *write) storedKeys(rows []int, names []string, where clause.Where, lock bool) (map[int][]reflect.Value, error) {
	sent, _ := w.stmt.Clauses["VALUES"].Expression.(clause.Values)
	sentNames := w.columnNames(sent.Columns)
	table := clause.Table{Name: clause.CurrentTable}
	if named := insertClause(w.stmt).Table; named.Name != "" {
		table = named
	}
	stored := map[int][]reflect.Value{}
	for chunk := range slices.Chunk(rows, rowsPerQuery) {
		query := &gorm.Statement{DB: w.stmt.DB, Context: w.stmt.Context, Schema: w.stmt.Schema, Table: w.stmt.Table, TableExpr: w.stmt.TableExpr}
		for n, i := range chunk {
			conditions := slices.Clone(where.Exprs)
			for _, name := range names {
				var value any
				if name == w.key.field.DBName {
					value = w.rows[i].get().Interface()
				} else if at := slices.Index(sentNames, name); at >= 0 {
					value = sent.Values[i][at]
				} else {
					continue // the database chose this value, so the other columns must tell the rows apart
				}
				conditions = append(conditions, clause.Eq{Column: clause.Column{Name: name}, Value: value})
			}
			if len(conditions) == 0 {
				return nil, invalid("the upsert on %s sets none of %q; include them, or name other OnConflict.Columns", w.stmt.Table, names)
			}
			term := "SELECT " + strconv.Itoa(n) + ", ? FROM ? WHERE ?"
			if lock {
				term = "(" + term + " FOR UPDATE)"
			}
			if n > 0 {
				term = " UNION ALL " + term
			}
			gorm.Expr(term, clause.Column{Name: w.key.field.DBName}, table, clause.And(conditions...)).Build(query)
		}
		if err := w.readKeys(query, chunk, stored); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// readKeys runs the query straight on the insert's connection. GORM's query callbacks
// could send it to a replica.
func (w *write) readKeys(query *gorm.Statement, chunk []int, stored map[int][]reflect.Value) error {
	result, err := w.stmt.ConnPool.QueryContext(query.Context, query.SQL.String(), query.Vars...)
	if err != nil {
		return err
	}
	defer result.Close()
	for result.Next() {
		var n int
		id := w.key.newValue()
		if err := result.Scan(&n, id.Addr().Interface()); err != nil {
			return err
		}
		stored[chunk[n]] = append(stored[chunk[n]], id)
	}
	return result.Err()
}
