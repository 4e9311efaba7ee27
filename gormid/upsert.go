package gormid

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

const conflictClause = "ON CONFLICT"

func mayConflict(stmt *gorm.Statement) bool {
	_, ok := stmt.Clauses[conflictClause].Expression.(clause.OnConflict)
	return ok || isInsertIgnore(stmt)
}

func isInsertIgnore(stmt *gorm.Statement) bool {
	return strings.Contains(strings.ToUpper(insertClause(stmt).Modifier), "IGNORE")
}

func hasDialect(d gorm.Dialector, name string) bool { return d.Name() == name }

func isMySQL(stmt *gorm.Statement) bool { return hasDialect(stmt.Dialector, "mysql") }

// upsert runs an insert that may skip a row, or update an existing row instead. It
// makes sure that no struct or map is left with a key that was not stored.
func (w *write) upsert(db *gorm.DB, create func(*gorm.DB)) {
	stmt := w.stmt
	conflict, ok := stmt.Clauses[conflictClause].Expression.(clause.OnConflict)
	target := w.columnNames(conflict.Columns)
	switch {
	case conflict.DoNothing && w.parent != nil:
		// GORM saves associations with DO NOTHING. If one were skipped over a unique value,
		// its owner would point at a row that does not exist. So only a conflict on the
		// primary key may skip it.
		conflict.Columns = columns(w.primaryKeyColumns())
		w.upsertByKey(db, create, conflict)
	case !ok || conflict.DoNothing || (!conflict.UpdateAll && len(conflict.DoUpdates) == 0):
		w.insertOrSkip(db, create)
	case slices.Contains(target, w.key.field.DBName), len(target) == 0 && conflict.UpdateAll && conflict.OnConstraint == "":
		w.upsertByKey(db, create, conflict)
	default:
		w.upsertByColumns(db, create, target, conflict.TargetWhere)
	}
}

// upsertByKey does what Save and associations mean: update the row that has this key,
// or else insert it. Left alone, MySQL would also update an unrelated row that shares
// any other unique value.
func (w *write) upsertByKey(db *gorm.DB, create func(*gorm.DB), conflict clause.OnConflict) {
	stmt := w.stmt
	original := stmt.Clauses[conflictClause]
	defer func() { stmt.Clauses[conflictClause] = original }()

	if w.countIssued() == len(w.rows) && !isInsertIgnore(stmt) {
		delete(stmt.Clauses, conflictClause) // every key is new, so none can conflict
		w.run(db, create)
	} else {
		if isMySQL(stmt) {
			conflict.DoUpdates = append(clause.Set{sameKeyOrFail(w.key.field.DBName)}, conflict.DoUpdates...)
		}
		stmt.AddClause(conflict)
		if isInsertIgnore(stmt) {
			w.insertOrSkip(db, create)
		} else {
			w.runKeepingKeys(db, create)
		}
	}
	if db.Error == nil || !isMySQL(stmt) {
		return
	}
	// Turn the overflow of sameKeyOrFail into the error that it stands for.
	if text := db.Error.Error(); strings.Contains(text, "BIGINT UNSIGNED value is out of range") && strings.Contains(text, "~") {
		db.Error = gorm.ErrDuplicatedKey
	}
	if t, ok := db.Dialector.(gorm.ErrorTranslator); ok && errors.Is(t.Translate(db.Error), gorm.ErrDuplicatedKey) {
		db.Error = fmt.Errorf("gormid: another row of %s holds one of these unique values; to update that row, name the columns in OnConflict.Columns: %w", stmt.Table, db.Error)
	}
}

// sameKeyOrFail returns an assignment for MySQL's ON DUPLICATE KEY UPDATE. It changes
// nothing if the existing row has the same key, and otherwise fails the whole
// statement.
//
// An expression there has no direct way to raise an error, but overflow is an error in
// every sql_mode. ~0 is the largest BIGINT UNSIGNED, and the comparison adds 1 to it
// if the keys differ.
func sameKeyOrFail(name string) clause.Assignment {
	id := clause.Column{Name: name}
	return clause.Assignment{Column: id, Value: gorm.Expr("IF(~0 + (? <> VALUES(?)), ?, ?)", id, id, id, id)}
}

// insertOrSkip runs an insert that skips conflicting rows, and clears their keys. It
// does not give them the existing row's key, since a later Save would then overwrite
// that row.
func (w *write) insertOrSkip(db *gorm.DB, create func(*gorm.DB)) {
	ok := w.runKeepingKeys(db, create)
	issued := w.countIssued()
	if !ok || (issued == 0 && !hasAssociations(w.stmt)) {
		return
	}
	skipped, err := w.rowsNotStored()
	if db.AddError(err) != nil {
		return
	}
	if issued == len(w.rows) {
		// GORM counts every row that already had a key as inserted, so correct its count.
		db.RowsAffected = int64(len(w.rows) - len(skipped))
		if result := w.stmt.Result; result != nil {
			result.RowsAffected = db.RowsAffected
		}
	}
	for _, i := range skipped {
		clearIssued(w.rows[i : i+1])
		if name := w.dependentAssociation(w.rows[i]); name != "" && db.Error == nil {
			_ = db.AddError(fmt.Errorf("gormid: row %d of %s was skipped, so its %s would belong to nothing; use DoUpdates to add them to the stored row: %w",
				i, w.stmt.Table, name, gorm.ErrDuplicatedKey))
		}
	}
}

// upsertByColumns runs an upsert on unique columns other than the key. Each struct or
// map that updated an existing row gets that row's key.
func (w *write) upsertByColumns(db *gorm.DB, create func(*gorm.DB), target []string, where clause.Where) {
	if len(target) == 0 {
		target = onlyUniqueKey(w.key.field.Schema)
	}
	if len(target) == 0 {
		if w.countIssued() == 0 {
			w.run(db, create)
		} else {
			_ = db.AddError(invalid("cannot tell which row of %s this upsert would update; name the unique columns in OnConflict.Columns", w.stmt.Table))
		}
		return
	}
	if !w.runKeepingKeys(db, create) {
		return
	}
	merged, err := w.rowsNotStored()
	if db.AddError(err) != nil {
		return
	}
	// On MySQL, use a locking read. A plain one may use a snapshot from before the row
	// existed.
	stored, err := w.storedKeys(merged, target, where, isMySQL(w.stmt))
	_ = db.AddError(err)
	for _, i := range merged {
		if len(stored[i]) == 1 {
			w.rows[i].set(stored[i][0])
			continue
		}
		clearIssued(w.rows[i : i+1])
		if db.Error == nil {
			_ = db.AddError(fmt.Errorf("gormid: row %d of %s conflicted with a row that (%s) does not identify; name the columns of the unique key that they share in OnConflict.Columns: %w",
				i, w.stmt.Table, strings.Join(target, ", "), gorm.ErrDuplicatedKey))
		}
	}
}

// runKeepingKeys runs the insert, and then restores the keys that RETURNING overwrote.
// GORM pairs the returned rows with the structs by position, so after a skipped row
// every struct gets its neighbour's key. It reports whether the keys must now be
// checked against the table.
func (w *write) runKeepingKeys(db *gorm.DB, create func(*gorm.DB)) bool {
	if w.rows[0].entries != nil {
		w.run(db, create)
		return w.inserted && !db.DryRun
	}
	keys := make([]reflect.Value, len(w.rows))
	for i := range w.rows {
		keys[i] = w.key.newValue()
		keys[i].Set(w.rows[i].get())
	}
	w.run(db, create)
	if rebuildsSlice(w.stmt) {
		return false
	}
	for i := range w.rows {
		w.rows[i].set(keys[i])
	}
	return w.inserted && !db.DryRun
}

// rebuildsSlice reports whether GORM replaces the elements of the caller's slice with
// the stored rows, as it does for RETURNING *.
func rebuildsSlice(stmt *gorm.Statement) bool {
	returning, ok := stmt.Clauses["RETURNING"].Expression.(clause.Returning)
	return ok && slices.Contains(stmt.BuildClauses, "RETURNING") && stmt.ReflectValue.Kind() != reflect.Struct &&
		(len(returning.Columns) == 0 || len(returning.Columns) == 1 && returning.Columns[0].Name == "*")
}

// dependentAssociation returns the name of an association that GORM is about to save
// with r's key as its foreign key, or "" if there is none.
func (w *write) dependentAssociation(r row) string {
	if r.entries != nil {
		return ""
	}
	relations := &w.stmt.Schema.Relationships
	for _, rel := range slices.Concat(relations.HasOne, relations.HasMany, relations.Many2Many) {
		value, zero := rel.Field.ValueOf(w.stmt.Context, r.owner)
		if zero || !isInserted(w.stmt, rel.Name) {
			continue
		}
		if v := reflect.Indirect(reflect.ValueOf(value)); v.Kind() != reflect.Slice || v.Len() > 0 {
			return rel.Name
		}
	}
	return ""
}

// primaryKeyColumns returns the columns of the table's primary key.
func (w *write) primaryKeyColumns() []string {
	if names := w.key.field.Schema.PrimaryFieldDBNames; slices.Contains(names, w.key.field.DBName) {
		return names
	}
	return []string{w.key.field.DBName}
}

func (w *write) columnNames(columns []clause.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
		if f := w.key.field.Schema.LookUpField(c.Name); f != nil {
			names[i] = f.DBName
		} else if c.Name == clause.PrimaryKey {
			names[i] = w.key.field.DBName
		}
	}
	return names
}

func columns(names []string) []clause.Column {
	columns := make([]clause.Column, len(names))
	for i, name := range names {
		columns[i].Name = name
	}
	return columns
}

// onlyUniqueKey returns the columns of the model's unique key, if it declares exactly
// one besides the primary key. It reads the struct tags itself, because
// Schema.ParseIndexes writes to the schema while other goroutines are reading it.
func onlyUniqueKey(model *schema.Schema) []string {
	keys := map[string][]string{}
	for _, f := range model.Fields {
		index, indexed := f.TagSettings["UNIQUEINDEX"]
		name, _, _ := strings.Cut(index, ",")
		switch {
		case f.PrimaryKey:
		case indexed && name != "" && name != "UNIQUEINDEX":
			keys[name] = append(keys[name], f.DBName)
		case indexed || f.Unique:
			keys[f.DBName] = []string{f.DBName}
		}
	}
	if len(keys) != 1 {
		return nil
	}
	return slices.Collect(maps.Values(keys))[0]
}
