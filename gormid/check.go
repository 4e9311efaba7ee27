package gormid

import (
	"fmt"

	"gorm.io/gorm"

	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/ops/keycheck"
)

// A guardKey identifies the guard for inserts into another table than the model's own.
// It is that table, as the statement writes it, and the model's own guard.
type guardKey struct {
	table string
	model *keycheck.Guard
}

// guard returns the guard of the table that stmt fills from k.
func (r *registry) guard(stmt *gorm.Statement, k *key) *keycheck.Guard {
	if k.guard == nil {
		return nil
	}
	table := tableOf(stmt)
	if table == k.field.Schema.Table {
		return k.guard
	}
	g, ok := r.guards.Load(guardKey{table, k.guard})
	if !ok {
		g, _ = r.guards.LoadOrStore(guardKey{table, k.guard}, keycheck.NewGuard(k.ints))
	}
	return g.(*keycheck.Guard)
}

// check checks k's tag against a table. It reads on the statement's own
// connection, which is the caller's transaction if there is one.
func (k *key) check(stmt *gorm.Statement, g *keycheck.Guard, table string) error {
	if stmt.DryRun {
		return nil
	}
	column := keycheck.Key{Table: table, Column: k.field.DBName, Field: k.field.IndirectFieldType}
	for _, d := range []sqltext.Dialect{sqltext.MySQL, sqltext.Postgres, sqltext.SQLite} {
		if hasDialect(stmt.Dialector, string(d)) {
			column.Conn, column.Dialect = stmt.ConnPool, d
		}
	}
	for _, rel := range relations(k.field.Schema) {
		holder := rel.FieldSchema
		if rel.JoinTable != nil {
			holder = rel.JoinTable
		}
		for _, ref := range rel.References {
			if ref.OwnPrimaryKey && ref.PrimaryKey == k.field {
				column.References = append(column.References, keycheck.Reference{Table: holder.Table, Column: ref.ForeignKey.DBName})
			}
		}
	}
	if err := g.Check(stmt.Context, column); err != nil {
		return fmt.Errorf("gormid: IDs for %s: %w", k.field.Schema.Name, err)
	}
	return nil
}
