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

	// After a background scan, the database gets this multiple of its duration as rest.
	// So scans take at most 5% of one connection's time.
	restFactor = 19

	// retryScan is the rest after a background scan that failed.
	retryScan = 5 * time.Second

	// surveyTimeout is how long a survey waits for the database.
	surveyTimeout = 2 * time.Second

	// maxReread bounds the failing buffers whose rows a survey reads.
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

// Survey returns the present state. Its cost does not depend on the number of tags,
// and it takes little over two seconds if the database does not answer.
func (m *Monitor) Survey(ctx context.Context) Survey {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	rules, findings, err := m.checkDatabase(ctx)
	if err == nil {
		err = m.refresh(ctx, rules)
	}
	m.mu.Lock()
	latest, scanErr := m.latest, m.scanErr
	m.mu.Unlock()

	listed := map[string]Tag{}
	for _, t := range slices.Concat(latest.Attention, latest.Fullest) {
		listed[t.Name] = t
	}
	names := slices.Collect(maps.Keys(listed))
	for _, buffer := range m.alloc.Stats().Tags {
		if _, isListed := listed[buffer.Tag]; !isListed && rules.isFailing(buffer) {
			names = append(names, buffer.Tag)
		}
	}
	reread := min(len(names), len(listed)+maxReread)
	var rows map[string]counter.Row
	if err == nil {
		rows, err = counter.Reader{Runner: m.runner}.Named(ctx, names[:reread]...)
	}

	s := Survey{Summary: latest.Summary, At: latest.at, Dialect: string(rules.Dialect), Database: findings, Outdated: err != nil}
	if len(findings) == 0 && err != nil {
		s.Database = []Finding{m.Explain(err)}
	} else if len(findings) == 0 && scanErr != nil && !errors.Is(scanErr, allot.ErrUnavailable) {
		s.Database = []Finding{m.Explain(scanErr)}
	}
	s.Totals = s.Totals.clone()
	allAreListed := latest.Warnings+latest.Errors == int64(len(latest.Attention))
	attention, fullest := top{size: MaxAttention, order: WorstFirst}, top{size: MaxAttention, order: fullestFirst}
	for i, name := range names {
		// Take the tag out of the totals as the scan counted it, and put it back as it is now.
		buffer := m.alloc.TagStats(name)
		row, exists := rows[name]
		counted, isListed := listed[name]
		if exists && !isListed && (!allAreListed || row.RetiredAt != 0) {
			counted = rules.OfTag(row, withoutError(buffer))
		}
		s.count(counted, -1)
		var t Tag
		switch {
		case exists:
			t = rules.OfTag(row, buffer)
		case err == nil && i < reread:
			continue // there is no such tag
		case isListed:
			t = rules.withBuffer(counted, buffer)
		default:
			t = rules.OfBuffer(buffer)
		}
		s.count(t, 1)
		attention.offer(t, needsAttention)
		fullest.offer(t, hasUsedIDs)
	}
	s.Attention, s.Fullest = attention.tags, fullest.tags
	return s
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
	rest := restFactor * time.Since(start)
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
