package browser

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// The site reaches PostgreSQL through an address that moves from the primary to its standby.
func TestAReplicaPromotionIsSeenFromOutageToJump(t *testing.T) {
	t.Parallel()
	primary := testdb.Start(t, testdb.Postgres)
	address := testdb.Proxy(t, primary.Addr)
	s := connect(t, migrated(t, primary.NewDB(t)).Via(t, address.Addr))
	s.create(allocator.Tag{Name: "order"}, allocator.Tag{Name: "unused"})
	s.take("order", 1)
	standby := primary.StartStandby()
	b := s.serve(httpapi.Config{})
	b.shows("#health", "PostgreSQL connected")
	b.shows("#failovers", "no failover")

	primary.Pause()
	b.shows("#health", "PostgreSQL is unavailable")
	b.shows(row("order"), "reserved to", "current")
	b.hides("#welcome")

	primary.Kill()
	get(t, s.url+"v1/ids/unused", http.StatusServiceUnavailable)
	b.lists("unused", "order")
	b.shows(row("unused", ".finding.error"), "Error")
	b.looksRight("outage")

	address.Point(standby.Addr)
	b.shows("#health", "PostgreSQL is read-only")
	b.shows("#banner", "primary")

	expect.Equal(t, "pg_promote", standby.Admin(t).Int(t, "SELECT pg_promote()::int"), 1)
	b.shows("#health", "PostgreSQL connected")
	b.hides("#banner")
	s.take("unused", 1)
	b.shows("#failovers", "Failover 1: another server took over", "order jumped to", "unused jumped to")
	b.hides(".finding")

	_, listed, _ := strings.Cut(b.text("#failovers .extra"), "unused jumped to ")
	jumpedTo := expect.Value(strconv.ParseInt(strings.ReplaceAll(listed, ",", ""), 10, 64))
	expect.Equal(t, "the second ID after the jump", expect.Value(s.alloc.Next(t.Context(), "unused")), jumpedTo+2)
	b.looksRight("promoted")
}

func TestAMissingGrantIsNamed(t *testing.T) {
	t.Parallel()
	db := migrated(t, testdb.New(t, testdb.Postgres))
	user, password := db.NewUser(t)
	db.GrantRequired(t, user)
	db.MustExec(t, "GRANT SELECT, INSERT, UPDATE ON id_generator TO "+user)
	s := connect(t, db.As(t, user, password))
	s.create(allocator.Tag{Name: "order"})
	b := s.serve(httpapi.Config{})
	b.shows("#health", "PostgreSQL connected")
	b.shows("#leases", "cannot see the leases", "grant")
	b.shows("#series", "cannot see all the series", "grant")

	db.MustExec(t, "REVOKE ALL ON id_generator FROM "+user)
	b.shows("#health", "PostgreSQL denies access")
	b.shows("#banner", "allot sql grants")
}

func TestTheRegionAndASealAreShown(t *testing.T) {
	t.Parallel()
	s := newSite(t, allocator.Tag{Name: "order"})
	expect.NoError(t, s.alloc.SetRegion(t.Context(), allocator.Region{Number: 3, FirstWorker: 96, LastWorker: 127}))
	expect.NoError(t, s.alloc.Seal(t.Context()))
	b := s.serve(httpapi.Config{})
	b.shows("header", "SQLite is sealed", "Region 3")
	b.shows("#banner", "allot db unseal")
	b.shows("#leases", "workers 96 to 127")
	b.looksRight("sealed")

	b.click("#create")
	b.typeIn("#field-tag", "user\r")
	b.shows("#settings .failure", "sealed")

	expect.NoError(t, s.alloc.Unseal(t.Context()))
	b.shows("#health", "SQLite connected")
}
