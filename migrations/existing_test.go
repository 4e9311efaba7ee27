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
	if after := schemaOf(t, db); !slices.Equal(before, after) {
		t.Errorf("the schema changed from %v to %v", before, after)
	}
	return err
}

// expectFullUse migrates, then draws from a tag that stood at 41000 and from two new ones.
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
				defer execAll(t, db, map[bool]string{false: "DROP TABLE id_generator", true: "DROP VIEW id_generator; DROP TABLE base"}[c.want == "a view"])
				before := schemaOf(t, db)
				_ = expectRefusal(t, db, c.want)
				expect.NoError(t, migrations.Down(t.Context(), db.DB))
				if after := schemaOf(t, db); !slices.Equal(before, after) {
					t.Errorf("Down changed the schema from %v to %v", before, after)
				}
			})
		}
	})
}

func TestAHandMadeTableWorksFullyAtOnceOrAfterTheStatementsThatUpNames(t *testing.T) {
	statement := regexp.MustCompile(`(?m); run (ALTER TABLE .*)$`)
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		for _, c := range []struct{ kinds, table, refusal string }{
			{"", create("biz_tag VARCHAR(128) PRIMARY KEY, " + counters + "description VARCHAR(256), " + updatedAt), ""},
			{"mysql mariadb", create("id INT AUTO_INCREMENT PRIMARY KEY, BIZ_TAG VARCHAR(64) UNIQUE, Max_ID BIGINT UNSIGNED, step INT, updated_at BIGINT, kind ENUM('a') NOT NULL"), ""},
			{"postgres", create("id SERIAL PRIMARY KEY, uid UUID NOT NULL UNIQUE DEFAULT gen_random_uuid(), biz_tag TEXT UNIQUE, max_id BIGINT, step BIGINT"), ""},
			{"sqlite", create("id INTEGER NOT NULL PRIMARY KEY, note TEXT UNIQUE, biz_tag TEXT UNIQUE, max_id INTEGER, step INTEGER, updated_at DATETIME"), ""},
			{"mysql sqlite", create("biz_tag CHAR(128) PRIMARY KEY, " + counters + updatedAt), ""},
			{"mariadb postgres", create("biz_tag CHAR(128) PRIMARY KEY, " + counters + updatedAt), "biz_tag has a fixed width"},
			{"mysql mariadb postgres", create("biz_tag VARCHAR(32) PRIMARY KEY, max_id INT, step SMALLINT"), "biz_tag holds 32"},
			{"mysql mariadb postgres", create(allButAKey), "no primary key"},
			{"mysql mariadb", create("biz_tag VARBINARY(64) PRIMARY KEY, "+counters+updatedAt) + " ENGINE = MyISAM", "InnoDB"},
			{"mariadb", create(usual) + " WITH SYSTEM VERSIONING", "system-versioned"},
			{"postgres", "CREATE UNLOGGED TABLE id_generator (" + usual + ")", "UNLOGGED"},
			{"sqlite", create("BIZ_TAG TEXT PRIMARY KEY, max_id BIGINT, step INT"), "updated_at is missing"},
			{"", create(tagKey + "max_id BIGINT, " + updatedAt), "step is missing"},
		} {
			if !on(db, c.kinds) {
				continue
			}
			t.Run(c.refusal, func(t *testing.T) {
				db.MustExec(t, c.table)
				defer db.MustExec(t, "DROP TABLE id_generator")
				if strings.Contains(c.table, "step") {
					db.MustExec(t, insertRow+"('order', 41000, 500)")
				} else {
					db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id) VALUES ('order', 41000)")
				}
				if c.refusal != "" {
					for _, remedy := range statement.FindAllStringSubmatch(expectRefusal(t, db, c.refusal).Error(), -1) {
						db.MustExec(t, remedy[1])
					}
				}
				expectFullUse(t, db)
				expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
			})
		}
	})
}

// migrateAsReleased applies the migrations before next as the first release did: without a look at the table.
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
	for name, migrate := range map[string]func(*testing.T, *testdb.DB){
		"adopted now":            func(t *testing.T, db *testdb.DB) { expect.NoError(t, migrations.Up(t.Context(), db.DB)) },
		"adopted by the release": func(t *testing.T, db *testdb.DB) { migrateAsReleased(t, db, "00006") },
		"and upgraded since": func(t *testing.T, db *testdb.DB) {
			migrateAsReleased(t, db, "00005")
			expect.NoError(t, migrations.Up(t.Context(), db.DB))
		},
	} {
		t.Run(name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db *testdb.DB) {
				execAll(t, db, create(usual)+";"+insertRow+"('order', 41000, 500)")
				before := schemaOf(t, db)
				migrate(t, db)
				if err := migrations.Down(t.Context(), db.DB); !errors.Is(err, allot.ErrUnsafe) {
					t.Fatalf("got %v", err)
				}
				expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
				if after := schemaOf(t, db); !slices.Equal(before, after) {
					t.Fatalf("the schema was %v, and is %v", before, after)
				}
				expectFullUse(t, db)
			})
		})
	}
}

func TestDownKeepsAColumnThatTheReleaseTookOverOnPostgreSQL(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	for _, column := range []string{"revision BIGINT NOT NULL DEFAULT 0", "max_step INT NOT NULL DEFAULT 0", "max_step BIGINT", "tag TEXT UNIQUE"} {
		db.MustExec(t, create(usual+", "+column))
		before := schemaOf(t, db)
		migrateAsReleased(t, db, "00006")
		expect.NoError(t, migrations.Down(t.Context(), db.DB))
		if after := schemaOf(t, db); !slices.Equal(before, after) {
			t.Fatalf("the schema was %v, and is %v", before, after)
		}
		db.MustExec(t, "DROP TABLE id_generator")
	}
}

func TestDownKeepsAnUnrelatedTableOnWhichTheReleaseFailedHalfway(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		execAll(t, db, create("id BIGINT PRIMARY KEY, stub CHAR(1)")+"; INSERT INTO id_generator VALUES (7, 'a')")
		before := schemaOf(t, db)
		migrateAsReleased(t, db, "00002")
		expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
		if after := schemaOf(t, db); !slices.Equal(before, after) || db.Int(t, "SELECT id FROM id_generator") != 7 {
			t.Errorf("the schema was %v, and is %v", before, after)
		}
	})
}

func TestDownDropsAllotsOwnTableButNotOneThatTookItsPlace(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		expect.NoError(t, migrations.Down(t.Context(), db.DB))
		if left := schemaOf(t, db); len(left) > 0 {
			t.Fatalf("Down left %v", left)
		}
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		execAll(t, db, "DROP TABLE id_generator;"+create(usual)+";"+insertRow+"('order', 41000, 500)")
		expect.NoError(t, migrations.ForceDown(t.Context(), db.DB))
		expectFullUse(t, db)
	})
}

func TestATableWhoseTagsWorkedUnderTheReleaseStillUpgrades(t *testing.T) {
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
