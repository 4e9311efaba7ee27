package gormid

import (
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/allot/allot/internal/ops/keycheck"
)

// A write is the plugin's state for one Create or Update. It is kept in the
// statement's settings. GORM copies those to the statements that save the
// associations, which is how each of them finds its parent.
type write struct {
	stmt   *gorm.Statement
	parent *write // set if this write saves an association

	key   *key // nil if only associations get keys
	guard *keycheck.Guard
	rows  []row
	one   [1]row // backs rows for a single row, which saves an allocation

	prefetched map[*key][]int64 // IDs that prefetch took for associations

	inserted bool
	nested   []row // the rows that its associations inserted, which a rollback also undoes
}

type writeSetting struct{}

// enclosingWrite returns the write in stmt's settings, or nil. It is stmt's own, or
// that of the statement whose association stmt saves.
func enclosingWrite(stmt *gorm.Statement) *write {
	v, _ := stmt.Settings.Load(writeSetting{})
	w, _ := v.(*write)
	return w
}

// writeOf returns stmt's own write, or nil.
func writeOf(stmt *gorm.Statement) *write {
	if w := enclosingWrite(stmt); w != nil && w.stmt == stmt {
		return w
	}
	return nil
}

func beginWrite(stmt *gorm.Statement, k *key) *write {
	w := &write{stmt: stmt, parent: enclosingWrite(stmt), key: k}
	stmt.Settings.Store(writeSetting{}, w)
	return w
}

func hasAssociations(stmt *gorm.Statement) bool {
	return stmt.Schema != nil && len(stmt.Schema.Relationships.Relations) > 0
}

// beginUpdate starts a write for an update, which can insert new associations.
func (r *registry) beginUpdate(db *gorm.DB) {
	if db.Error == nil && hasAssociations(db.Statement) {
		r.prefetch(beginWrite(db.Statement, nil))
	}
}

// beginCreate fills the keys. It runs before GORM's transaction begins, so that
// waiting for IDs does not hold a connection. And it runs before the model's hooks, so
// that they see the key.
func (r *registry) beginCreate(db *gorm.DB) {
	if db.Error == nil {
		_ = db.AddError(r.assign(db.Statement))
	}
}

func (r *registry) assign(stmt *gorm.Statement) error {
	if r.plugin.changedInUse.Load() {
		return invalid("the plugin was changed after Use; assign every model first")
	}
	k, err := r.find(stmt)
	// With Raw(...).Create the caller has written the INSERT.
	if err != nil || stmt.SQL.Len() > 0 || (k == nil && !hasAssociations(stmt)) {
		return err
	}
	w := beginWrite(stmt, k)
	if k != nil {
		w.guard = r.guard(stmt, k)
		if w.rows, err = appendRows(w.one[:0], stmt, k); err != nil {
			return err
		}
		if err := w.fill(); err != nil {
			return err
		}
	}
	r.prefetch(w)
	return nil
}

// insert replaces GORM's create callback, which it is given as create.
func insert(db *gorm.DB, create func(*gorm.DB)) {
	w := writeOf(db.Statement)
	if w == nil || len(w.rows) == 0 || db.Error != nil {
		create(db)
		return
	}
	stmt := db.Statement
	for i := range w.rows {
		w.rows[i].forgetIfReplaced()
	}
	// A hook may have zeroed a key.
	if db.AddError(w.fill()) != nil {
		return
	}
	if selects, omits := stmt.Selects, stmt.Omits; len(selects)+len(omits) > 0 {
		defer func() { stmt.Selects, stmt.Omits = selects, omits }()
		if db.AddError(w.includeKey()) != nil {
			return
		}
	}
	if mayConflict(stmt) {
		w.upsert(db, create)
	} else {
		w.run(db, create)
	}
}

func (w *write) run(db *gorm.DB, create func(*gorm.DB)) {
	if w.rows[0].entries != nil {
		insertCopies(db, create, w.key, w.rows)
	} else {
		create(db)
	}
	w.inserted = db.Error == nil
	if w.inserted && !db.DryRun {
		w.guard.Inserted()
	}
}

func (w *write) countIssued() (n int) {
	for i := range w.rows {
		if w.rows[i].keyIsIssued() {
			n++
		}
	}
	return n
}

// includeKey puts the key back among the columns to insert, if Select or Omit left it
// out. Otherwise the database's own counter would choose the ID.
func (w *write) includeKey() error {
	stmt, column := w.stmt, w.key.field.DBName
	if isInserted(stmt, column) {
		return nil
	}
	if w.countIssued() < len(w.rows) {
		return invalid("%s.%s is set, but Select or Omit leaves it out; include it to keep the ID, or zero it to get a new one",
			w.key.field.Schema.Name, w.key.field.Name)
	}
	if len(stmt.Selects) > 0 {
		stmt.Selects = append(slices.Clip(stmt.Selects), column)
	}
	stmt.Omits = slices.DeleteFunc(slices.Clone(stmt.Omits), func(name string) bool {
		alone := &gorm.Statement{Schema: stmt.Schema, Table: stmt.Table, Omits: []string{name}}
		return !isInserted(alone, column) && !strings.HasSuffix(name, "*")
	})
	if !isInserted(stmt, column) {
		return invalid("Omit leaves out every column, and %s with them; name the columns to omit", column)
	}
	return nil
}

// isInserted reports whether stmt's Select and Omit let a column or an association be
// inserted.
func isInserted(stmt *gorm.Statement, column string) bool {
	listed, restricted := stmt.SelectAndOmitColumns(true, false)
	included, ok := listed[column]
	return included || (!ok && !restricted)
}

// finish runs after the commit or rollback, and clears the keys of the rows that are
// known not to be stored. If the insert ran in the caller's own transaction, or in
// none, a row that was inserted before the failure is still there, and keeps its key.
func finish(db *gorm.DB) {
	w := writeOf(db.Statement)
	if w == nil {
		return
	}
	db.Statement.Settings.Delete(writeSetting{})
	rolledBack := db.Error != nil && ownsTransaction(db)
	if rolledBack || (db.DryRun && w.parent == nil) {
		clearIssued(w.rows)
		clearIssued(w.nested)
		return
	}
	if !w.inserted {
		clearIssued(w.rows)
		w.rows = nil
	}
	if w.parent != nil {
		w.parent.nested = append(append(w.parent.nested, w.rows...), w.nested...)
	}
}

func ownsTransaction(db *gorm.DB) bool {
	_, ok := db.InstanceGet("gorm:started_transaction")
	return ok
}

// clearIssued sets the keys that the plugin gave to rows back to zero.
func clearIssued(rows []row) {
	for i := range rows {
		if rows[i].keyIsIssued() {
			rows[i].clear()
		}
	}
}
