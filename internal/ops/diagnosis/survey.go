package diagnosis

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/counter"
)

// MaxAttention is the most tags in each list of a [Survey].
const MaxAttention = 100

const (
	// A table of up to this many tags is scanned for every survey. A larger one is
	// scanned in the background.
	smallTable = 2000

	// After a background scan, the database gets this multiple of its duration as rest,
	// so that scans take 5% of one connection's time. The rest is never longer than maxRest.
	restFactor = 19
	maxRest    = 5 * time.Minute

	// retryScan is the rest after a background scan that failed.
	retryScan = 5 * time.Second

	// stepTimeout is how long a survey waits for each of its steps. One deadline for all
	// its ten statements would take a database that is 200 ms away for an unreachable one.
	stepTimeout = 2 * time.Second

	// maxReread is the most rows that a survey reads by name.
	maxReread = 1000
)

// A Survey is the state of a database and of all its tags.
//
// The tags in its lists, and those whose buffers are failing, are diagnosed anew for
// each survey. What is known of the rest dates from the latest scan of the table.
type Survey struct {
	Summary
	At       time.Time // when that scan began, or zero if none has ended
	Dialect  string
	Database []Finding // empty if it takes reservations

	// Outdated is whether the database could not be read. The summary is then the last
	// known, but for this process's failing buffers.
	Outdated bool
}

// A scan is a summary, and when its scan began.
type scan struct {
	Summary
	at time.Time
}

// Survey returns the present state. Its cost does not depend on the number of tags in
// the table, and it takes little over two seconds if the database does not answer.
func (m *Monitor) Survey(ctx context.Context) Survey {
	var (
		rules    Rules
		findings []Finding
		rows     map[string]counter.Row
		err      error
	)
	step := func(do func(context.Context) error) {
		if err == nil {
			ctx, cancel := context.WithTimeout(ctx, stepTimeout)
			defer cancel()
			err = do(ctx)
		}
	}
	step(func(ctx context.Context) (err error) {
		rules, findings, err = m.checkDatabase(ctx)
		return err
	})
	step(func(ctx context.Context) error { return m.refresh(ctx, rules) })

	m.mu.Lock()
	latest, scanErr := m.latest, m.scanErr
	m.mu.Unlock()
	u := newUpdate(rules, latest.Summary)
	names := slices.Collect(maps.Keys(u.listed))
	for _, buffer := range m.alloc.Stats().Tags {
		if _, isListed := u.listed[buffer.Tag]; !isListed && rules.isFailing(buffer) {
			names = append(names, buffer.Tag)
		}
	}
	reread := names[:min(len(names), maxReread)]
	step(func(ctx context.Context) (err error) {
		rows, err = counter.Reader{Runner: m.runner}.Named(ctx, reread...)
		return err
	})
	for i, name := range names {
		if row, exists := rows[name]; exists {
			u.fromRow(row, m.alloc.TagStats(name))
		} else if err != nil || i >= len(reread) {
			u.fromBuffer(m.alloc.TagStats(name))
		}
	}

	switch {
	case len(findings) > 0:
	case err != nil:
		findings = []Finding{m.Explain(err)}
	case scanErr != nil && !errors.Is(scanErr, allot.ErrUnavailable):
		findings = []Finding{m.Explain(scanErr)}
	}
	return Survey{
		Summary: Summary{Totals: u.totals, Attention: u.attention.tags, Fullest: u.fullest.tags, Jumps: latest.Jumps},
		At:      latest.at, Dialect: string(rules.Dialect), Database: findings, Outdated: err != nil,
	}
}

// An update builds the lists of a survey from new diagnoses, and corrects a scan's totals by them.
type update struct {
	rules              Rules
	listed             map[string]Tag // the tags in the scan's lists, as it diagnosed them
	listsAll           bool           // those include every tag that needed attention
	totals             Totals
	attention, fullest top
}

func newUpdate(rules Rules, scanned Summary) *update {
	u := &update{
		rules: rules, listed: map[string]Tag{}, totals: scanned.Totals.clone(),
		listsAll:  scanned.Warnings+scanned.Errors == int64(len(scanned.Attention)),
		attention: top{size: MaxAttention, order: WorstFirst}, fullest: top{size: MaxAttention, order: fullestFirst},
	}
	for _, t := range slices.Concat(scanned.Attention, scanned.Fullest) {
		u.listed[t.Name] = t
	}
	return u
}

// fromRow diagnoses a tag whose row has just been read.
func (u *update) fromRow(row counter.Row, buffer dualbuffer.Stats) {
	counted, isListed := u.listed[row.Tag]
	if !isListed && (!u.listsAll || row.RetiredAt != 0) {
		// The scan may have counted the tag without listing it. Assume that its row has not changed since.
		counted = u.rules.OfTag(row, withoutError(buffer))
	}
	u.replace(counted, u.rules.OfTag(row, buffer))
}

// fromBuffer diagnoses a tag whose row has not been read.
func (u *update) fromBuffer(buffer dualbuffer.Stats) {
	if counted, isListed := u.listed[buffer.Tag]; isListed {
		u.replace(counted, u.rules.withBuffer(counted, buffer))
	} else {
		u.replace(Tag{}, u.rules.OfBuffer(buffer))
	}
}

// replace takes a tag out of the totals as the scan counted it, and puts it back as it is now.
func (u *update) replace(counted, present Tag) {
	u.totals.count(counted, -1)
	u.totals.count(present, 1)
	u.attention.offer(present, needsAttention)
	u.fullest.offer(present, hasUsedIDs)
}

// Expire says that a tag has changed, so that the next survey starts a scan.
func (m *Monitor) Expire() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expired = true
}

// refresh scans a small table. For a large one it starts a scan, if one is due.
func (m *Monitor) refresh(ctx context.Context, rules Rules) error {
	n, _, err := counter.Reader{Runner: m.runner}.Count(ctx, "", smallTable+1)
	if err != nil {
		return err
	}
	if n <= smallTable {
		return m.scan(ctx, rules)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.scanning && (m.expired || time.Now().After(m.nextScan)) {
		m.scanning, m.expired = true, false
		go m.scanInBackground(rules)
	}
	return nil
}

// scanInBackground needs no deadline. The allocator's timeout bounds each statement,
// and closing the allocator makes the next one fail.
func (m *Monitor) scanInBackground(rules Rules) {
	start := time.Now()
	err := m.scan(context.Background(), rules)
	rest := min(restFactor*time.Since(start), maxRest)
	if err != nil {
		rest = retryScan
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scanning, m.scanErr, m.nextScan = false, err, time.Now().Add(rest)
}

func (m *Monitor) scan(ctx context.Context, rules Rules) error {
	// A buffer's error comes and goes between scans, so only a survey counts it.
	bufferOf := func(tag string) dualbuffer.Stats { return withoutError(m.alloc.TagStats(tag)) }
	summary, err := rules.Scan(ctx, m.runner, MaxAttention, bufferOf)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if rules.Now.After(m.latest.at) {
		m.latest, m.scanErr = scan{summary, rules.Now}, nil
	}
	return nil
}

func withoutError(buffer dualbuffer.Stats) dualbuffer.Stats {
	buffer.Err = nil
	return buffer
}
