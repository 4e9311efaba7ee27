package gormid

import (
	"slices"

	"gorm.io/gorm"

	"github.com/allot/allot/internal/ops/keycheck"
)

// A write is the plugin's state for one statement. It travels in the statement's
// settings, which GORM copies to the statements that save its associations.
type write struct {
	stmt   *gorm.Statement
	parent *write // set if this write saves an association

	key   *key // nil if only associations get keys
	guard *keycheck.Guard
	rows  []row
	one   [1]row // saves the usual insert an allocation

	ahead map[*key][]int64 // IDs that drawAhead took for associations

	inserted bool
	nested   []row // inserted by associations, and lost if this write rolls back
}

type writeSetting struct{}

func inherited(stmt *gorm.Statement) *write {
	v, _ := stmt.Settings.Load(writeSetting{})
	w, _ := v.(*write)
	return w
}

func current(stmt *gorm.Statement) *write {
	if w := inherited(stmt); w != nil && w.stmt == stmt {
		return w
	}
	return nil
}

func begin(stmt *gorm.Statement, k *key) *write {
	w := &write{stmt: stmt, parent: inherited(stmt), key: k}
	stmt.Settings.Store(writeSetting{}, w)
	return w
}

func hasRelations(stmt *gorm.Statement) bool {
	return stmt.Schema != nil && len(stmt.Schema.Relationships.Relations) > 0
}

func (c *catalog) beginUpdate(db *gorm.DB) {
	if db.Error == nil && hasRelations(db.Statement) {
		c.drawAhead(begin(db.Statement, nil))
	}
}

// beginCreate runs before the transaction begins, so that a wait for IDs holds
// no connection, and before the model's hooks, so that they see the key.
func (c *catalog) beginCreate(db *gorm.DB) {
	if db.Error == nil {
		_ = db.AddError(c.assign(db.Statement))
	}
}

func (c *catalog) assign(stmt *gorm.Statement) error {
	if c.plugin.tooLate.Load() {
		return invalid("the plugin was changed after Use; assign every model first")
	}
	k, err := c.find(stmt)
	// With Raw(...).Create the caller has written the INSERT.
	if err != nil || stmt.SQL.Len() > 0 || k == nil && !hasRelations(stmt) {
		return err
	}
	w := begin(stmt, k)
	if k != nil {
		w.guard = c.guard(stmt, k)
		if w.rows, err = appendRows(w.one[:0], stmt, k); err != nil {
			return err
		}
		if err := w.fill(); err != nil {
			return err
		}
	}
	c.drawAhead(w)
	return nil
}

// insert stands in for GORM's create callback.
func insert(db *gorm.DB, create func(*gorm.DB)) {
	w := current(db.Statement)
	if w == nil || len(w.rows) == 0 || db.Error != nil {
		create(db)
		return
	}
	stmt := db.Statement
	for i := range w.rows {
		w.rows[i].disownChanged()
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
	if w.inserted = db.Error == nil; w.inserted && !db.DryRun {
		w.guard.Inserted()
	}
}

func (w *write) countFresh() (n int) {
	for i := range w.rows {
		if w.rows[i].fresh() {
			n++
		}
	}
	return n
}

// includeKey puts back a key that Select or Omit left to the database's counter.
func (w *write) includeKey() error {
	stmt, column := w.stmt, w.key.field.DBName
	if inserts(stmt, column) {
		return nil
	}
	if w.countFresh() < len(w.rows) {
		return invalid("%s.%s is set, but Select or Omit leaves it out; include it to keep the ID, or zero it to get a new one",
			w.key.field.Schema.Name, w.key.field.Name)
	}
	if len(stmt.Selects) > 0 {
		stmt.Selects = append(slices.Clip(stmt.Selects), column)
	}
	stmt.Omits = slices.DeleteFunc(slices.Clone(stmt.Omits), func(name string) bool {
		alone := &gorm.Statement{Schema: stmt.Schema, Table: stmt.Table, Omits: []string{name}}
		return !inserts(alone, column) && name[len(name)-1] != '*'
	})
	if !inserts(stmt, column) {
		return invalid("Omit leaves out every column, and %s with them; name the columns to omit", column)
	}
	return nil
}

func inserts(stmt *gorm.Statement, column string) bool {
	listed, restricted := stmt.SelectAndOmitColumns(true, false)
	included, ok := listed[column]
	return included || !ok && !restricted
}

// finish runs after the commit or rollback, and takes back the keys of rows that
// are known not to be stored. In the caller's own transaction, or in none, a row
// that was inserted before the failure is still there, and keeps its key.
func finish(db *gorm.DB) {
	w := current(db.Statement)
	if w == nil {
		return
	}
	db.Statement.Settings.Delete(writeSetting{})
	if db.DryRun && w.parent == nil || db.Error != nil && ownsTransaction(db) {
		takeBack(w.rows)
		takeBack(w.nested)
		return
	}
	if !w.inserted {
		takeBack(w.rows)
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

func takeBack(rows []row) {
	for i := range rows {
		if rows[i].fresh() {
			rows[i].clear()
		}
	}
}
