package cli

import (
	"database/sql"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/gapless"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/redisid"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
)

// printedSQL returns the output of allot sql.
func printedSQL(t *testing.T, kind testdb.Kind, args ...string) string {
	var out strings.Builder
	c := sqlCommand()
	c.SetArgs(append(args, "--dialect", string(kind)))
	c.SetOut(&out)
	if err := c.Execute(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEverySchemeRunsOnExactlyThePrintedSchemaAndGrants(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		ctx := t.Context()
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		app, dsn, script := db, db.DSN, printedSQL(t, db.Kind, "schema")
		if db.Driver == "mysql" {
			dsn = db.With("multiStatements=true")
		}
		if db.Kind != testdb.SQLite {
			user, password := db.NewUser(t)
			app, script = db.As(t, user, password), script+printedSQL(t, db.Kind, "grants", "--user", user)
		}
		dba, err := sql.Open(db.Driver, dsn)
		must(err)
		defer dba.Close()
		_, err = dba.ExecContext(ctx, script)
		must(err)

		must(migrations.Up(ctx, app.DB))
		a, err := allocator.Open(ctx, app.Driver, app.DSN, allocator.Config{Timeout: time.Minute})
		must(err)
		must(a.CreateTag(ctx, allocator.Tag{Name: "order", Step: 10}))
		must(a.SetTag(ctx, "order", allocator.TagChange{Step: new(int64(20))}))
		must(a.AdvanceTag(ctx, "order", 100))
		tickets, err := autoinc.New(ctx, a, autoinc.Config{})
		must(err)
		flakes, err := snowflake.Lease(ctx, a, snowflake.Config{})
		must(err)
		options, err := redis.ParseURL(testdb.Redis(t))
		must(err)
		client := redis.NewClient(options)
		defer client.Close()
		for name, gen := range map[string]allot.Generator{
			"segment": a.Sequence("order"), "ordered": a.Ordered("order"), "ticket": tickets, "snowflake": flakes,
			"redis": redisid.New(a, client, redisid.Config{}).Sequence("order"),
		} {
			// Enough for tickets to renew their range and sweep their table.
			for range 3 {
				if err := gen.Fill(ctx, make([]int64, 2000)); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
		series, err := serial.New(ctx, a, serial.Config{Tag: "bill", Format: "{date}-{n:6}"})
		must(err)
		must(series.Fill(ctx, make([]string, 3)))
		invoices, err := gapless.New(ctx, app.DB, gapless.Config{Name: "invoice"})
		must(err)
		tx, err := app.BeginTx(ctx, nil)
		must(err)
		must(invoices.Start(ctx, tx, "acme", 5))
		must(invoices.Fill(ctx, tx, "acme", make([]gapless.Number, 3)))
		must(invoices.Delete(ctx, tx, "acme"))
		must(tx.Commit())
		must(flakes.Close())
		must(a.Close())

		var statements []sqltext.Statement
		must(json.Unmarshal([]byte(printedSQL(t, db.Kind, "statements", "--json")), &statements))
		for _, s := range statements {
			if !regexp.MustCompile(`^(SELECT|INSERT|UPDATE|DELETE|WITH)`).MatchString(s.SQL) {
				continue
			}
			prepared, err := app.PrepareContext(ctx, s.SQL)
			if err != nil {
				t.Fatalf("%s: %v", s.SQL, err)
			}
			must(prepared.Close())
		}
	})
}

func TestTheGrantsAndStatementsCoverEveryTable(t *testing.T) {
	for _, kind := range []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres} {
		grants, statements := printedSQL(t, kind, "grants"), printedSQL(t, kind, "statements")
		schema := printedSQL(t, kind, "schema")
		for _, m := range regexp.MustCompile(`CREATE TABLE IF NOT EXISTS (\w+)`).FindAllStringSubmatch(schema, -1) {
			table := m[1]
			if strings.Contains(schema, "DROP TABLE IF EXISTS "+table+";") {
				continue
			}
			if !strings.Contains(grants, " ON "+table+" TO ") {
				t.Errorf("%s: no grant on %s", kind, table)
			}
			operatorOnly := table == "allot_adoptions" || table == "allot_imports"
			if !operatorOnly && !regexp.MustCompile(`FROM `+table+`\b`).MatchString(statements) {
				t.Errorf("%s: no statement reads %s", kind, table)
			}
		}
	}
}
