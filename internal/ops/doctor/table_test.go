package doctor_test

import (
	"testing"

	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestDoctorNamesTheColumnsThatStandInTheWay(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		db.MustExec(t, "CREATE TABLE id_generator (biz_tag CHAR(128) PRIMARY KEY, max_id BIGINT, step INT, updated_at BIGINT)")
		finds(t, db, "error schema: biz_tag has a fixed width", "error schema: updated_at has type INT8")

		db.MustExec(t, "DROP TABLE id_generator")
		if err := migrations.Up(t.Context(), db.DB); err != nil {
			t.Fatal(err)
		}
		db.MustExec(t, "ALTER TABLE id_generator ADD COLUMN owner TEXT NOT NULL")
		finds(t, db, "warning schema: owner is NOT NULL")
	}, testdb.Postgres)
}
