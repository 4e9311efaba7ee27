package migrations

import (
	"regexp"
	"slices"
	"strings"

	"github.com/allot/allot/internal/core/sqltext"
)

// What a migration adds to id_generator is read from its SQL, so that there is no
// second list to keep in step with it.
var (
	alterTable  = regexp.MustCompile(`ALTER TABLE id_generator\b[^;]*`)
	addColumn   = regexp.MustCompile(`ADD COLUMN (?:IF NOT EXISTS )?(\w+)`)
	createIndex = regexp.MustCompile(`INDEX (?:IF NOT EXISTS )?(\w+) ON id_generator\b`)
)

// addedColumns returns the columns that m adds to id_generator. It leaves out
// updated_at, which a hand-made table may have of its own.
func addedColumns(m sqltext.Migration) (names []string) {
	for _, match := range addColumn.FindAllStringSubmatch(strings.Join(alterTable.FindAllString(m.Up, -1), ";"), -1) {
		names = append(names, match[1])
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "updated_at" })
}

// createdIndexes returns the indexes that m puts on id_generator with CREATE INDEX.
func createdIndexes(m sqltext.Migration) (names []string) {
	for _, match := range createIndex.FindAllStringSubmatch(m.Up, -1) {
		names = append(names, match[1])
	}
	return names
}
