package gapless

import (
	"context"
	"database/sql"
	"hash/maphash"
	"sync"

	"github.com/allot/allot/internal/core/sqltext"
)

const (
	maxKnown      = 1_500_000 // counters, which take about 40 MB
	readAheadSize = 2000      // scopes in one query
)

// knownCounters remembers which counters have a row, to spare [Series.createAhead]
// its round trip. It holds only hashes, and forgets them all when it is full. That is
// safe, as a wrong answer only repeats or skips that step. The zero value is empty.
type knownCounters struct {
	mu     sync.Mutex // guards seed and hashes
	seed   maphash.Seed
	hashes map[uint64]struct{}

	reading  sync.Mutex         // guards the fields below
	lastRead sqltext.GaplessKey // how far readAhead has got
	readAll  bool               // readAhead has been through all of lastRead's period
}

func (k *knownCounters) has(key sqltext.GaplessKey) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.hashes == nil {
		return false
	}
	_, ok := k.hashes[maphash.Comparable(k.seed, key)]
	return ok
}

func (k *knownCounters) add(key sqltext.GaplessKey) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.hashes == nil || len(k.hashes) >= maxKnown {
		k.seed, k.hashes = maphash.MakeSeed(), map[uint64]struct{}{}
	}
	k.hashes[maphash.Comparable(k.seed, key)] = struct{}{}
}

// readAhead learns the next page of the counters in key's period, until it has been
// through them once. Without it, a process with a million tenants would need a million
// lookups. After an error, the next call goes on from the last row that was read.
func (k *knownCounters) readAhead(ctx context.Context, conn *sql.Conn, key sqltext.GaplessKey) {
	if !k.reading.TryLock() {
		return
	}
	defer k.reading.Unlock()
	if k.lastRead.Period != key.Period {
		k.lastRead, k.readAll = sqltext.GaplessKey{Name: key.Name, Period: key.Period}, false
	}
	if k.readAll {
		return
	}
	rows, err := conn.QueryContext(ctx, sqltext.NextGaplessScopes(k.lastRead, readAheadSize))
	if err != nil {
		return
	}
	defer rows.Close()
	n := 0
	for ; rows.Next(); n++ {
		if rows.Scan(&k.lastRead.Scope) != nil {
			return
		}
		k.add(k.lastRead)
	}
	k.readAll = rows.Err() == nil && n < readAheadSize
}
