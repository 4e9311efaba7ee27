// Package gapless hands out numbers with no gaps, such as INV/2027/00042, from a
// counter for each tenant and period.
//
// A number is taken by one statement in the caller's own transaction, which locks the
// counter's row until it ends. So no other transaction can get the same number. And the
// counter is committed, rolled back or lost in a failover together with the document that
// carries the number, so no number goes missing. The price is that each counter has one
// writer at a time.
package gapless

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/numbering"
	"github.com/allot/allot/internal/core/sqltext"
)

// maxKeyBytes bounds a name and a scope.
const maxKeyBytes = 128

// A Series numbers one kind of document. It is safe for concurrent use, and needs
// no closing.
type Series struct {
	db      *sql.DB
	dialect sqltext.Dialect
	name    string
	def     numbering.Definition
	region  int

	// Used on MySQL and MariaDB.
	known         knownCounters
	createTimeout time.Duration
}

// A Number is one number of a series.
type Number struct {
	N      int64  // 42
	Text   string // "INV/2027/00042"
	Period string // as in [Counter]
}

// String returns the number's text.
func (n Number) String() string { return n.Text }

// Next takes the scope's next number in the current period, by this process's
// clock. Store the document in the same transaction; after any error, roll it back.
//
// The scope is a tenant or a branch, or "" if there is only one. It is up to 128 bytes,
// and letter case matters. Its counter is created at first use. Next waits while another
// open transaction has taken a number from the same counter.
//
// It fails with [allot.ErrInvalid] outside a transaction, and with
// [allot.ErrExhausted] when the number has outgrown its digits. See [Retryable]
// for the failures that call for running the transaction again.
func (s *Series) Next(ctx context.Context, tx Tx, scope string) (Number, error) {
	return s.NextAt(ctx, tx, scope, time.Now())
}

// NextAt is [Series.Next] for a document with a date of its own, which is numbered
// in that date's period. The date is first converted to the series' zone.
func (s *Series) NextAt(ctx context.Context, tx Tx, scope string, date time.Time) (Number, error) {
	var numbers [1]Number
	err := s.FillAt(ctx, tx, scope, date, numbers[:])
	return numbers[0], err
}

// Fill is [Series.Next] for consecutive numbers, which it takes in one statement.
// If they do not all fit the digits, it takes none.
func (s *Series) Fill(ctx context.Context, tx Tx, scope string, numbers []Number) error {
	return s.FillAt(ctx, tx, scope, time.Now(), numbers)
}

// FillAt is [Series.Fill] for documents with a date of their own.
func (s *Series) FillAt(ctx context.Context, tx Tx, scope string, date time.Time, numbers []Number) error {
	t, err := asTransaction(tx)
	if err != nil {
		return err
	}
	day := s.def.DateAt(date)
	key, err := s.counterKey(scope, day)
	if err != nil || len(numbers) == 0 {
		return err
	}
	count := int64(len(numbers))
	last, err := s.add(ctx, t, key, count)
	if err != nil {
		return err
	}
	if last > s.def.Highest() {
		// Hand them back, in case the caller commits its other work.
		if _, err := t.ExecContext(ctx, s.dialect.HandBackGapless(), count, key.Name, key.Scope, key.Period); err != nil {
			return s.addRemedy(err)
		}
		return fmt.Errorf("%w: scope %q of series %q is at %d in period %s, and its format ends at %d; give the number more digits, or write {n} for no padding",
			allot.ErrExhausted, scope, s.name, last-count, key.Period, s.def.Highest())
	}
	for i := range numbers {
		n := last - count + 1 + int64(i)
		numbers[i] = Number{N: n, Period: key.Period, Text: s.def.Text(numbering.Values{N: n, Date: day, Scope: scope, Region: s.region})}
	}
	return nil
}

// add moves a counter by n, creating it if need be, and returns its last number.
// The row stays locked until the transaction ends.
func (s *Series) add(ctx context.Context, t transaction, key sqltext.GaplessKey, n int64) (last int64, err error) {
	if s.dialect.IsMySQL() {
		last, err = s.addOnMySQL(ctx, t, key, n)
	} else {
		err = t.queryRow(ctx, s.dialect.TakeGapless(), key.Name, key.Scope, key.Period, n).Scan(&last)
	}
	return last, s.addRemedy(err)
}

// counterKey names the scope's counter for a date.
func (s *Series) counterKey(scope string, day numbering.Date) (sqltext.GaplessKey, error) {
	if err := checkKey("scope", scope); err != nil {
		return sqltext.GaplessKey{}, err
	}
	if scope == "" && s.def.HasScope() {
		return sqltext.GaplessKey{}, fmt.Errorf("%w: the format of series %q shows the scope, which is empty; give one", allot.ErrInvalid, s.name)
	}
	if err := s.def.CheckDate(day); err != nil {
		return sqltext.GaplessKey{}, err
	}
	return sqltext.GaplessKey{Name: s.name, Scope: scope, Period: s.def.PeriodName(day)}, nil
}

// checkKey refuses a name or scope that is too long, or that would look like
// another one and yet have a counter of its own.
func checkKey(what, text string) error {
	var problem string
	switch {
	case len(text) > maxKeyBytes:
		problem = fmt.Sprintf("is longer than %d bytes; shorten it", maxKeyBytes)
	case !utf8.ValidString(text):
		problem = "is not UTF-8 text; write a binary ID in hex"
	case strings.TrimSpace(text) != text || strings.ContainsFunc(text, counter.Invisible):
		problem = "has an invisible character, or a space at one end; remove it"
	case !norm.NFC.IsNormalString(text):
		problem = "has a letter that Unicode also writes another way; normalize it to NFC"
	default:
		return nil
	}
	return fmt.Errorf("%w: the %s %+.40q %s", allot.ErrInvalid, what, text, problem)
}
