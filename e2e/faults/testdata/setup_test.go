package faults

import (
	"context"
	"database/sql"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/migrations"
)

// SetUp runs the migrations and creates tags. The upgrade tests add this file to
// the released commit's client, so that the released code makes their database.
func (p *process) SetUp(tags []allocator.Tag, _ *Reply) error {
	ctx := context.Background()
	db, err := sql.Open(p.driver, p.dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := migrations.Up(ctx, db); err != nil {
		return err
	}
	a, err := allocator.New(ctx, db, allocator.Config{})
	if err != nil {
		return err
	}
	defer a.Close()
	for _, tag := range tags {
		if err := a.CreateTag(ctx, tag); err != nil {
			return err
		}
	}
	return nil
}
