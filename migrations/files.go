package migrations

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/allot/allot/sqlgen"
)

// A migrationFile is one embedded migration.
type migrationFile struct {
	version int64
	name    string
	up      string // its statements
}

func migrationFiles(d sqlgen.Dialect) ([]migrationFile, error) {
	entries, err := files.ReadDir(folder(d))
	if err != nil {
		return nil, err
	}
	var all []migrationFile
	for _, entry := range entries {
		text, err := files.ReadFile(folder(d) + "/" + entry.Name())
		if err != nil {
			return nil, err
		}
		version, err := goose.NumericComponent(entry.Name())
		if err != nil {
			return nil, err
		}
		up, _, _ := strings.Cut(strings.TrimPrefix(string(text), "-- +goose Up"), "-- +goose Down")
		all = append(all, migrationFile{version, entry.Name(), strings.TrimSpace(up)})
	}
	return all, nil
}

var (
	alterTable  = regexp.MustCompile(`ALTER TABLE id_generator\b[^;]*`)
	addColumn   = regexp.MustCompile(`ADD COLUMN (?:IF NOT EXISTS )?(\w+)`)
	createIndex = regexp.MustCompile(`INDEX (?:IF NOT EXISTS )?(\w+) ON id_generator\b`)
)

// addedColumns returns the columns that m adds to id_generator, but for
// updated_at, which a hand-made table may have.
func (m migrationFile) addedColumns() (names []string) {
	for _, match := range addColumn.FindAllStringSubmatch(strings.Join(alterTable.FindAllString(m.up, -1), ";"), -1) {
		names = append(names, match[1])
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "updated_at" })
}

// createdIndexes returns the indexes that m puts on id_generator with CREATE INDEX.
func (m migrationFile) createdIndexes() (names []string) {
	for _, match := range createIndex.FindAllStringSubmatch(m.up, -1) {
		names = append(names, match[1])
	}
	return names
}
