package migrations

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/pressly/goose/v3"

	"github.com/allot/allot/internal/core/searchpath"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

const (
	addsColumns            = 2              // the migration that first adds Allot's columns to id_generator
	lastColumnOfMigration2 = "usage_closes" // the last column that it adds on every database
)

// A Problem is something in the database that keeps Allot from working fully.
type Problem struct {
	Column string `json:"column,omitempty"` // of id_generator, unless the problem is with the whole table
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`

	// Tolerated means that [Up] goes on in spite of the problem, because Allot already
	// uses the table and its existing tags work.
	Tolerated bool `json:"tolerated"`
}

func (p Problem) String() string { return p.Detail + "; " + p.Remedy }

// Check lists the problems for which [Up] would refuse to migrate. After the
// migrations, it lists those that id_generator has now. It changes nothing.
func Check(ctx context.Context, db *sql.DB) (problems []Problem, err error) {
	err = run(ctx, db, func(_ *goose.Provider, v versions) error {
		s, err := readState(ctx, db, v)
		if err == nil {
			problems, err = s.problems(ctx, db)
		}
		return err
	})
	return problems, err
}

// A state is what a database has of Allot's schema.
type state struct {
	d       sqltext.Dialect
	pending []sqltext.Migration
	table   *table // nil if there is no id_generator
}

func readState(ctx context.Context, db *sql.DB, v versions) (s state, err error) {
	s.d = v.d
	if s.pending, err = v.pending(ctx, db); err != nil {
		return s, err
	}
	s.table, err = readTable(ctx, db, v.d)
	return s, err
}

// hasAllotColumns reports whether migration 2 has added its columns to id_generator.
func (s state) hasAllotColumns() bool {
	return s.table != nil && s.table.has("advanced_past") && s.table.has(lastColumnOfMigration2)
}

func (s state) problems(ctx context.Context, db *sql.DB) ([]Problem, error) {
	var problems []Problem
	if s.table != nil {
		problems = tableProblems(s)
	}
	if s.table != nil && len(problems) == 0 && !s.hasAllotColumns() {
		var err error
		if problems, err = s.rowProblems(ctx, db); err != nil {
			return nil, err
		}
	}
	if s.d != sqltext.Postgres || len(s.pending) == 0 {
		return problems, nil
	}
	// With a wrong search path, the migrations would create a second id_generator,
	// whose tags would start again at 1.
	path, err := searchpath.Read(ctx, db)
	switch {
	case err != nil:
		return nil, err
	case path.MissesTables() && !path.Named:
		detail, remedy := path.Problem()
		return []Problem{{Detail: detail, Remedy: remedy}}, nil
	case path.Current == "":
		return []Problem{{Detail: "no schema on the search path exists, or the user may use none of them", Remedy: "run CREATE SCHEMA, and grant the user USAGE and CREATE on it"}}, nil
	case path.Found != "" && path.Found != path.Current && len(problems) == 0:
		// The new table would come first on the search path, and hide the real one.
		return []Problem{{
			Detail: fmt.Sprintf("id_generator is in schema %s, but this connection would create tables in %s", path.Found, path.Current),
			Remedy: "migrate with search_path=" + path.Found + " in the DSN",
		}}, nil
	}
	return problems, nil
}

// rowProblems checks the tags of a hand-made table.
func (s state) rowProblems(ctx context.Context, db *sql.DB) (problems []Problem, err error) {
	queries := catalogQueries[string(s.d.Family())]
	for _, check := range []struct{ query, detail, remedy string }{
		{queries.badTags, "id_generator has a biz_tag, %.80s, that is not text, is too long or has spaces around it, so Allot would not find its counter",
			"rename it, as with UPDATE id_generator SET biz_tag = TRIM(biz_tag), or delete the row if it is unused"},
		{queries.duplicateTags, "id_generator has rows whose biz_tag is equal or differs only by case, such as %.80q",
			"rename one, or keep only the one with the highest max_id"},
	} {
		tags, err := sqltx.Column[sql.NullString](ctx, db, check.query)
		if err != nil {
			return nil, err
		}
		if len(tags) > 0 {
			problems = append(problems, Problem{Column: "biz_tag", Detail: fmt.Sprintf(check.detail, tags[0].String), Remedy: check.remedy})
		}
	}
	return problems, nil
}
