package gormid

import (
	"errors"
	"fmt"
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
	return ok || ignores(stmt)
}

func ignores(stmt *gorm.Statement) bool {
	return strings.Contains(strings.ToUpper(insertClause(stmt).Modifier), "IGNORE")
}

func speaks(d gorm.Dialector, name string) bool { return d.Name() == name }

func isMySQL(stmt *gorm.Statement) bool { return speaks(stmt.Dialector, "mysql") }

// upsert runs an insert that may skip a row or update another in its place, and
// sees to it that no row is left with a key that was not stored.
func (w *write) upsert(db *gorm.DB, create func(*gorm.DB)) {
	stmt := w.stmt
	conflict, ok := stmt.Clauses[conflictClause].Expression.(clause.OnConflict)
	target := w.columnNames(conflict.Columns)
	switch {
	case conflict.DoNothing && w.parent != nil:
		// A skipped association would leave its owner pointing at nothing.
		conflict.Columns = columns(w.primary())
		w.upsertByKey(db, create, conflict)
	case !ok || conflict.DoNothing || !conflict.UpdateAll && len(conflict.DoUpdates) == 0:
		w.insertOrSkip(db, create)
	case slices.Contains(target, w.key.field.DBName), len(target) == 0 && conflict.UpdateAll && conflict.OnConstraint == "":
		w.upsertByKey(db, create, conflict)
	default:
		w.upsertByColumns(db, create, target, conflict.TargetWhere)
	}
}

// upsertByKey runs what Save and associations ask for: update the row that has
// this key, or else insert it. MySQL would also update a row that shares any
// other unique value, which is someone else's.
func (w *write) upsertByKey(db *gorm.DB, create func(*gorm.DB), conflict clause.OnConflict) {
	stmt := w.stmt
	original := stmt.Clauses[conflictClause]
	defer func() { stmt.Clauses[conflictClause] = original }()

	if w.countFresh() == len(w.rows) && !ignores(stmt) {
		delete(stmt.Clauses, conflictClause)
		w.run(db, create)
	} else {
		if isMySQL(stmt) {
			conflict.DoUpdates = append(clause.Set{sameKeyOrFail(w.key.field.DBName)}, conflict.DoUpdates...)
		}
		stmt.AddClause(conflict)
		if ignores(stmt) {
			w.insertOrSkip(db, create)
		} else {
			w.runKeepingKeys(db, create)
		}
	}
	if db.Error == nil || !isMySQL(stmt) {
		return
	}
	if text := db.Error.Error(); strings.Contains(text, "BIGINT UNSIGNED value is out of range") && strings.Contains(text, "~") {
		db.Error = gorm.ErrDuplicatedKey
	}
	if t, ok := db.Dialector.(gorm.ErrorTranslator); ok && errors.Is(t.Translate(db.Error), gorm.ErrDuplicatedKey) {
		db.Error = fmt.Errorf("gormid: another row of %s holds one of these unique values; to update that row, name the columns in OnConflict.Columns: %w", stmt.Table, db.Error)
	}
}

// sameKeyOrFail is a MySQL assignment that changes nothing, and fails the whole
// statement if the row that it met has another key. An expression cannot raise an
// error there except by overflow, which is one in every sql_mode.
func sameKeyOrFail(name string) clause.Assignment {
	id := clause.Column{Name: name}
	return clause.Assignment{Column: id, Value: gorm.Expr("IF(~0 + (? <> VALUES(?)), ?, ?)", id, id, id, id)}
}

// insertOrSkip takes back the keys of skipped rows. It does not give them the
// key of the row that was in the way, which a later Save would overwrite.
func (w *write) insertOrSkip(db *gorm.DB, create func(*gorm.DB)) {
	ok := w.runKeepingKeys(db, create)
	fresh := w.countFresh()
	if !ok || fresh == 0 && !hasRelations(w.stmt) {
		return
	}
	skipped, err := w.notStored()
	if db.AddError(err) != nil {
		return
	}
	if fresh == len(w.rows) {
		// GORM counts rows that came with a key as inserted.
		db.RowsAffected = int64(len(w.rows) - len(skipped))
		if result := w.stmt.Result; result != nil {
			result.RowsAffected = db.RowsAffected
		}
	}
	for _, i := range skipped {
		takeBack(w.rows[i : i+1])
		if name := w.dependents(w.rows[i]); name != "" && db.Error == nil {
			_ = db.AddError(fmt.Errorf("gormid: row %d of %s was skipped, so its %s would belong to nothing; use DoUpdates to add them to the stored row: %w",
				i, w.stmt.Table, name, gorm.ErrDuplicatedKey))
		}
	}
}

// upsertByColumns gives each row that updated another the key of that row.
func (w *write) upsertByColumns(db *gorm.DB, create func(*gorm.DB), target []string, where clause.Where) {
	if len(target) == 0 {
		target = onlyUniqueKey(w.key.field.Schema)
	}
	if len(target) == 0 {
		if w.countFresh() == 0 {
			w.run(db, create)
		} else {
			_ = db.AddError(invalid("cannot tell which row of %s this upsert would update; name the unique columns in OnConflict.Columns", w.stmt.Table))
		}
		return
	}
	if !w.runKeepingKeys(db, create) {
		return
	}
	merged, err := w.notStored()
	if db.AddError(err) != nil {
		return
	}
	// On MySQL a plain read may use a snapshot from before the row existed.
	stored, err := w.lookUp(merged, target, where, isMySQL(w.stmt))
	_ = db.AddError(err)
	for _, i := range merged {
		if len(stored[i]) == 1 {
			w.rows[i].set(stored[i][0])
			continue
		}
		takeBack(w.rows[i : i+1])
		if db.Error == nil {
			_ = db.AddError(fmt.Errorf("gormid: row %d of %s met a row that (%s) does not identify; name the columns of the unique key that it met in OnConflict.Columns: %w",
				i, w.stmt.Table, strings.Join(target, ", "), gorm.ErrDuplicatedKey))
		}
	}
}

// runKeepingKeys undoes what RETURNING does to keys: GORM pairs returned rows with
// structs by position, which slips at the first row that is not returned. It
// reports whether the keys now need checking against the table.
func (w *write) runKeepingKeys(db *gorm.DB, create func(*gorm.DB)) bool {
	if w.rows[0].entries != nil {
		w.run(db, create)
		return w.inserted && !db.DryRun
	}
	keys := make([]reflect.Value, len(w.rows))
	for i := range w.rows {
		keys[i] = w.key.blank()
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

// rebuildsSlice reports whether GORM replaces the caller's rows with stored ones.
func rebuildsSlice(stmt *gorm.Statement) bool {
	returning, ok := stmt.Clauses["RETURNING"].Expression.(clause.Returning)
	return ok && slices.Contains(stmt.BuildClauses, "RETURNING") && stmt.ReflectValue.Kind() != reflect.Struct &&
		(len(returning.Columns) == 0 || len(returning.Columns) == 1 && returning.Columns[0].Name == "*")
}

// dependents names an association of r that GORM is about to save with r's key.
func (w *write) dependents(r row) string {
	if r.entries != nil {
		return ""
	}
	relations := &w.stmt.Schema.Relationships
	for _, rel := range slices.Concat(relations.HasOne, relations.HasMany, relations.Many2Many) {
		value, zero := rel.Field.ValueOf(w.stmt.Context, r.owner)
		if zero || !inserts(w.stmt, rel.Name) {
			continue
		}
		if v := reflect.Indirect(reflect.ValueOf(value)); v.Kind() != reflect.Slice || v.Len() > 0 {
			return rel.Name
		}
	}
	return ""
}

// primary returns the columns of the table's primary key.
func (w *write) primary() []string {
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

// onlyUniqueKey returns the columns of the model's unique key, if it declares
// exactly one beside the primary key. It reads the tags itself because
// Schema.ParseIndexes writes to the schema, which other goroutines are reading.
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
	for _, names := range keys {
		if len(keys) == 1 {
			return names
		}
	}
	return nil
}
