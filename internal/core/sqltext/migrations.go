package sqltext

import (
	"io/fs"
	"strconv"
	"strings"

	"github.com/allot/allot/migrations/schema"
)

// A Migration is one file of the schema.
type Migration struct {
	Version int64
	Name    string // the file's name, such as 00003_tickets.sql
	Up      string // the statements that apply it
}

// MigrationFiles returns the folder that holds the dialect's migrations.
func (d Dialect) MigrationFiles() (fs.FS, error) {
	return fs.Sub(schema.Files, string(d.Family()))
}

// Migrations returns the dialect's migrations, oldest first.
func (d Dialect) Migrations() ([]Migration, error) {
	folder, err := d.MigrationFiles()
	if err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(folder, ".")
	if err != nil {
		return nil, err
	}
	var all []Migration
	for _, entry := range entries {
		text, err := fs.ReadFile(folder, entry.Name())
		if err != nil {
			return nil, err
		}
		number, _, _ := strings.Cut(entry.Name(), "_")
		version, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return nil, err
		}
		up, _, _ := strings.Cut(strings.TrimPrefix(string(text), "-- +goose Up"), "-- +goose Down")
		all = append(all, Migration{version, entry.Name(), strings.TrimSpace(up)})
	}
	return all, nil
}
