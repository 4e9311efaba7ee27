package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/libtnb/sqlite"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"gorm.io/gorm/schema"

	"github.com/allot/allot/gormid"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/uuids"
)

type order struct {
	ID       int64
	Customer string
	Total    int64
}

type session struct {
	ID       string `gorm:"size:36"`
	Customer string
}

// gorm returns a handle on the site's database, with tables of its own.
func (s *site) gorm(plugin *gormid.Plugin) *gorm.DB {
	dialector := map[string]gorm.Dialector{
		"mysql":  mysql.New(mysql.Config{Conn: s.db.DB}),
		"pgx":    postgres.New(postgres.Config{Conn: s.db.DB}),
		"sqlite": &sqlite.Dialector{Conn: s.db.DB},
	}[s.db.Driver]
	gdb, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard, NamingStrategy: schema.NamingStrategy{TablePrefix: fmt.Sprint("t", tables.Add(1))}})
	expect.NoError(s, err)
	if plugin != nil {
		expect.NoError(s, gdb.Use(plugin))
	}
	expect.NoError(s, gdb.AutoMigrate(&order{}, &session{}))
	return gdb
}

// creating inserts orders, so many a statement, with their IDs preset or not.
func (s *site) creating(gdb *gorm.DB, rows int, preset bool) work {
	var last int64
	orders := make([]order, rows)
	return repeat(s, func() error {
		for i := range orders {
			if orders[i] = (order{Customer: "north", Total: 42}); preset {
				last++
				orders[i].ID = last
			}
		}
		if rows == 1 {
			return gdb.Create(&orders[0]).Error
		}
		return gdb.Create(&orders).Error
	})
}

func BenchmarkGORM(b *testing.B) {
	const preset = "the ID preset"
	eachSite(b, func(s *site) {
		// A few percent shows only over many short turns.
		fine := effort{rounds: 401, each: 4 * time.Millisecond, least: 1}
		if s.far {
			fine.rounds = 15
		}
		ours, base := fine.compare(s.creating(s.gorm(gormid.New(s.alloc).Assign(&order{}, "segment")), 1, false), s.creating(s.gorm(nil), 1, true))
		s.record("GORM", "segment, 1 row", preset, rate, ours, base)
		if s.db.Driver != "sqlite" && !s.far {
			orms.timeRatio("GORM `Create`, "+s.name, ours, preset, base, 1.03)
		}

		fine.rounds = min(fine.rounds, 31)
		ours, base = fine.compare(s.creating(s.gorm(gormid.New(s.alloc).Assign(&order{}, "segment")), 1000, false), s.creating(s.gorm(nil), 1000, true))
		s.record("GORM", "segment, 1,000 rows", preset, rate, ours/1000, base/1000)

		for _, g := range []scheme{s.flake, s.inRedis, s.ordered, s.ticket} {
			ours, base = fine.compare(s.creating(s.gorm(gormid.New(nil).AssignGenerator(&order{}, g.Generator)), 1, false), s.creating(s.gorm(nil), 1, true))
			s.record("GORM", g.name+", 1 row", preset, rate, ours, base)
		}

		with, without := s.gorm(gormid.New(nil).AssignUUID(&session{}, uuids.NewV7)), s.gorm(nil)
		ours, base = fine.compare(
			repeat(s, func() error { return with.Create(&session{}).Error }),
			repeat(s, func() error { return without.Create(&session{ID: uuids.NewV7().String()}).Error }))
		s.record("GORM", "UUIDv7, 1 row", preset, rate, ours, base)
	})
}
