package migrations_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/sqlgen"
)

// The parts that the hand-made tables below are built from.
const (
	tagKey     = "biz_tag VARCHAR(64) PRIMARY KEY, "
	counters   = "max_id BIGINT NOT NULL, step INT NOT NULL, "
	updatedAt  = "updated_at TIMESTAMP NULL"
	usual      = tagKey + counters + updatedAt
	allButAKey = "biz_tag VARCHAR(64) NOT NULL, " + counters + updatedAt
	insertRow  = "INSERT INTO id_generator (biz_tag, max_id, step) VALUES "
)

func create(columns string) string { return "CREATE TABLE id_generator (" + columns + ")" }

// on reports whether a list such as "mysql postgres" names db's kind. An empty list names all.
func on(db *testdb.DB, kinds string) bool {
	return kinds == "" || strings.Contains(kinds, string(db.Kind))
}

func execAll(t *testing.T, db *testdb.DB, script string) {
	t.Helper()
	for statement := range strings.SplitSeq(script, ";") {
		db.MustExec(t, statement)
	}
}

// schemaOf lists every table of db with its columns.
func schemaOf(t *testing.T, db *testdb.DB) []string {
	t.Helper()
	query := "SELECT CONCAT(table_name, '.', column_name) FROM information_schema.columns WHERE table_schema = DATABASE() ORDER BY 1"
	switch db.Kind {
	case testdb.Postgres:
		query = "SELECT concat_ws('.', table_schema, table_name, column_name) FROM information_schema.columns WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY 1"
	case testdb.SQLite:
		query = "SELECT COALESCE(sql, name) FROM sqlite_master WHERE name <> 'sqlite_sequence' ORDER BY 1"
	}
	lines, err := sqltx.Column[string](t.Context(), db.DB, query)
	expect.NoError(t, err)
	return lines
}

func expectSchema(t *testing.T, db *testdb.DB, want []string) {
	t.Helper()
	if got := schemaOf(t, db); !slices.Equal(got, want) {
		t.Fatalf("the schema is %v; want %v", got, want)
	}
}

// expectRefusal checks that Up refuses with all the words, as Check says it will, and changes nothing.
func expectRefusal(t *testing.T, db *testdb.DB, words ...string) error {
	t.Helper()
	before := schemaOf(t, db)
	problems, err := migrations.Check(t.Context(), db.DB)
	expect.NoError(t, err)
	err = migrations.Up(t.Context(), db.DB)
	if !errors.Is(err, allot.ErrSchema) || len(problems) == 0 {
		t.Fatalf("Up gave %v, and Check %v", err, problems)
	}
	for _, word := range append(words, problems[0].String()) {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q is not in: %v", word, err)
		}
	}
	expectSchema(t, db, before)
	return err
}

// expectFullUse migrates, then takes an ID from a tag that stood at 41000 and from two new ones.
func expectFullUse(t *testing.T, db *testdb.DB) {
	t.Helper()
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	if problems, err := migrations.Check(t.Context(), db.DB); err != nil || len(problems) > 0 {
		t.Fatalf("after Up: %v, %v", problems, err)
	}
	a, err := allocator.New(t.Context(), db.DB, allocator.Config{})
	expect.NoError(t, err)
	defer a.Close()
	for tag, want := range map[string]int64{"order": 41001, "user": 1, strings.Repeat("x", 64): 1} {
		expect.NoError(t, a.EnsureTag(t.Context(), allocator.Tag{Name: tag, Step: 100_000}))
		if id, err := a.Next(t.Context(), tag); err != nil || id != want {
			t.Fatalf("%s: got %d, %v; want %d", tag, id, err, want)
		}
	}
}

func TestATableThatCannotWorkIsRefusedUntouchedAndSurvivesDown(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		for _, c := range []struct{ kinds, script, want string }{
			{"mysql mariadb", create("id BIGINT AUTO_INCREMENT PRIMARY KEY, stub CHAR(1)"), "biz_tag is missing"},
			{"", create("biz_tag VARCHAR(64) PRIMARY KEY, next_val BIGINT"), "max_id is missing"},
			{"", create("biz_tag INT PRIMARY KEY, " + counters + updatedAt), "biz_tag has type INT"},
			{"mysql mariadb", create("biz_tag BINARY(64) PRIMARY KEY, " + counters + updatedAt), "biz_tag has a fixed width"},
			{"", create(tagKey + "max_id DECIMAL(20), step INT, " + updatedAt), "max_id has type"},
			{"postgres sqlite", create(tagKey + counters + "updated_at BIGINT"), "updated_at has type"},
			{"", create(tagKey + counters + "updated_at BIGINT NOT NULL"), "updated_at is NOT NULL"},
			{"", create(usual + ", description VARCHAR(9) NOT NULL"), "description is NOT NULL"},
			{"", create("id BIGINT NOT NULL PRIMARY KEY, " + allButAKey), "id is NOT NULL and has no default"},
			{"", create("id BIGINT NOT NULL DEFAULT 0 PRIMARY KEY, " + allButAKey), "id is unique"},
			{"", create(usual + ", UNIQUE (max_id)"), "max_id is unique"},
			{"", create(allButAKey + ", tenant INT NOT NULL DEFAULT 0, PRIMARY KEY (tenant, biz_tag)"), "tenant shares a unique key"},
			{"", create(usual + ", revision INT"), "revision has the name"},
			{"", create(usual + ", MAX_STEP BIGINT NOT NULL DEFAULT 0"), "max_step has the name"},
			{"mysql mariadb", create(usual + ", tag_key INT"), "tag_key has the name"},
			{"", create(usual) + "; CREATE INDEX id_generator_tag_key ON id_generator (step)", "id_generator_tag_key is in use"},
			{"sqlite", create(usual) + ";" + insertRow + "('order   ', 7, 1)", "spaces around it"},
			{"", create(usual) + ";" + insertRow + "(' order', 7, 1)", "spaces around it"},
			{"", create(usual+", id INT") + "; ALTER TABLE id_generator RENAME TO base; CREATE VIEW id_generator AS SELECT * FROM base", "a view"},
			{"mysql mariadb", create("id INT AUTO_INCREMENT PRIMARY KEY, "+allButAKey) + ";" + insertRow + "('a', 1, 1), ('A', 2, 1)", "only by case"},
			{"mysql mariadb", create(usual) + " PARTITION BY KEY (biz_tag) PARTITIONS 2", "partitioned"},
			{"postgres", create(usual) + " PARTITION BY HASH (biz_tag)", "partitioned"},
			{"sqlite", create("biz_tag TEXT PRIMARY KEY, max_id INTEGER, step INTEGER, updated_at TEXT") + " STRICT", "STRICT"},
		} {
			if !on(db, c.kinds) {
				continue
			}
			t.Run(c.want, func(t *testing.T) {
				execAll(t, db, c.script)
				cleanUp := "DROP TABLE id_generator"
				if c.want == "a view" {
					cleanUp = "DROP VIEW id_generator; DROP TABLE base"
				}
				defer execAll(t, db, cleanUp)
				before := schemaOf(t, db)
				_ = expectRefusal(t, db, c.want)
				expect.NoError(t, migrations.Down(t.Context(), db.DB))
				expectSchema(t, db, before)
			})
		}
	})
}

func TestTheClassicStatementsKeepWorkingOnAHandMadeTable(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		execAll(t, db, create("biz_tag VARCHAR(128) PRIMARY KEY, "+counters+"description VARCHAR(256), "+updatedAt)+";"+insertRow+"('order', 41000, 500)")
		if on(db, "postgres sqlite") { // where a primary key tells the two apart
			db.MustExec(t, insertRow+"('Order', 2, 500)")
			_ = expectRefusal(t, db, "only by case")
			expect.Equal(t, "rows", db.Int(t, "SELECT COUNT(*) FROM id_generator"), 2)
			db.MustExec(t, "DELETE FROM id_generator WHERE max_id = 2")
		}
		expectFullUse(t, db)
		db.MustExec(t, insertRow+"('invoice', 0, 1000)")
		db.MustExec(t, "UPDATE id_generator SET max_id = max_id + step WHERE biz_tag = 'order'")
		expectNext(t, db, 41502)
	})
}

func TestAHandMadeTableWorksFullyAtOnceOrAfterTheStatementsThatUpNames(t *testing.T) {
	t.Parallel()
	statement := regexp.MustCompile(`(?m); run (ALTER TABLE .*)$`)
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		// Each table costs a whole migration, so some have several problems, with commas between.
		for _, c := range []struct{ kinds, table, refusals string }{
			{"mysql mariadb", create("id INT AUTO_INCREMENT PRIMARY KEY, BIZ_TAG VARCHAR(64) UNIQUE, Max_ID BIGINT UNSIGNED, step INT, updated_at BIGINT, kind ENUM('a') NOT NULL"), ""},
			{"postgres", create("id SERIAL PRIMARY KEY, uid UUID NOT NULL UNIQUE DEFAULT gen_random_uuid(), biz_tag TEXT UNIQUE, max_id BIGINT, step BIGINT"), ""},
			{"sqlite", create("id INTEGER NOT NULL PRIMARY KEY, note TEXT UNIQUE, biz_tag TEXT UNIQUE, max_id INTEGER, step INTEGER, updated_at DATETIME"), ""},
			{"mysql sqlite", create("biz_tag CHAR(128) PRIMARY KEY, " + counters + updatedAt), ""},
			{"mariadb", create("biz_tag CHAR(128) PRIMARY KEY, "+counters+updatedAt) + " WITH SYSTEM VERSIONING", "biz_tag has a fixed width, system-versioned"},
			{"postgres", "CREATE UNLOGGED TABLE id_generator (biz_tag CHAR(128) PRIMARY KEY, max_id BIGINT, " + updatedAt + ")", "biz_tag has a fixed width, UNLOGGED, step is missing"},
			{"mysql mariadb postgres", create("biz_tag VARCHAR(32) NOT NULL, max_id INT, step SMALLINT"), "biz_tag holds 32, no primary key"},
			{"mysql mariadb", create("biz_tag VARBINARY(64) PRIMARY KEY, max_id BIGINT, "+updatedAt) + " ENGINE = MyISAM", "InnoDB, step is missing"},
			{"sqlite", create("BIZ_TAG TEXT PRIMARY KEY, max_id BIGINT"), "updated_at is missing, step is missing"},
		} {
			if !on(db, c.kinds) {
				continue
			}
			t.Run(c.refusals, func(t *testing.T) {
				db.MustExec(t, c.table)
				defer db.MustExec(t, "DROP TABLE id_generator")
				if strings.Contains(c.table, "step") {
					db.MustExec(t, insertRow+"('order', 41000, 500)")
				} else {
					db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id) VALUES ('order', 41000)")
				}
				if c.refusals != "" {
					for _, remedy := range statement.FindAllStringSubmatch(expectRefusal(t, db, strings.Split(c.refusals, ", ")...).Error(), -1) {
						db.MustExec(t, remedy[1])
					}
				}
				expectFullUse(t, db)
				expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
			})
		}
	})
}

// migrateAsReleased applies the migrations before next as the first release did, which
// never checked an existing table.
func migrateAsReleased(t *testing.T, db *testdb.DB, next string) {
	t.Helper()
	script, err := sqlgen.Schema(sqlgen.Dialect(db.Kind))
	expect.NoError(t, err)
	script, _, _ = strings.Cut(script, "\n-- "+next)
	conn, err := db.Conn(t.Context()) // the script is for one session
	expect.NoError(t, err)
	defer conn.Close()
	for statement := range strings.SplitSeq(strings.TrimSuffix(script, ";\n"), ";\n") {
		_, err := conn.ExecContext(t.Context(), statement)
		expect.NoError(t, err)
	}
}

func TestDownKeepsATableThatMayHaveBeenThereBeforeAndUpTakesItAgain(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		// This one has even taken the place of a table that Up created.
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		execAll(t, db, "DROP TABLE id_generator;"+create(usual)+";"+insertRow+"('order', 41000, 500)")
		expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
		before := schemaOf(t, db)

		expectDownKeepsIt := func(who string) {
			t.Log("the table was migrated by", who)
			expect.Error(t, migrations.Down(t.Context(), db.DB), allot.ErrUnsafe)
			expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
			expectSchema(t, db, before)
		}
		migrateAsReleased(t, db, "00006")
		expectDownKeepsIt("the first release")

		migrateAsReleased(t, db, "00005")
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		expectDownKeepsIt("the first release, and then by this one")

		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		expectDownKeepsIt("this release")
		expectFullUse(t, db)
	})
}

func TestACounterThatDownKeepsMakesItsDueJumpFirst(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		execAll(t, db, create(usual)+";"+insertRow+"('idle', 5000, 10)")
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		db.PretendFailover(t)
		expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
		expect.Equal(t, "the counter has jumped", db.Int(t, "SELECT max_id FROM id_generator") > 9e9, true)
	}, testdb.MariaDB, testdb.Postgres, testdb.SQLite)
}

func TestDownKeepsAColumnThatTheReleaseTookOverOnPostgreSQL(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	for _, column := range []string{"revision BIGINT NOT NULL DEFAULT 0", "max_step INT NOT NULL DEFAULT 0", "max_step BIGINT", "tag TEXT UNIQUE"} {
		db.MustExec(t, create(usual+", "+column))
		before := schemaOf(t, db)
		migrateAsReleased(t, db, "00006")
		expect.NoError(t, migrations.Down(t.Context(), db.DB))
		expectSchema(t, db, before)
		db.MustExec(t, "DROP TABLE id_generator")
	}
}

func TestDownKeepsAnUnrelatedTableOnWhichTheReleaseFailedHalfway(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		execAll(t, db, create("id BIGINT PRIMARY KEY, stub CHAR(1)")+"; INSERT INTO id_generator VALUES (7, 'a')")
		before := schemaOf(t, db)
		migrateAsReleased(t, db, "00002")
		expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
		expectSchema(t, db, before)
		expect.Equal(t, "the table's row", db.Int(t, "SELECT id FROM id_generator"), 7)
	})
}

func TestATableWhoseTagsWorkedUnderTheReleaseStillUpgrades(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		execAll(t, db, create(usual+", owner VARCHAR(9) NOT NULL")+"; INSERT INTO id_generator (biz_tag, max_id, step, owner) VALUES ('order', 41000, 500, 'sales')")
		migrateAsReleased(t, db, "00005")
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		expectNext(t, db, 41001)
		if problems, err := migrations.Check(t.Context(), db.DB); err != nil || len(problems) != 1 || problems[0].Column != "owner" || !problems[0].Tolerated {
			t.Fatalf("got %+v, %v", problems, err)
		}
	})
}
