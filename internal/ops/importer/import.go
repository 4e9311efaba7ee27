package importer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Request says what to import.
type Request struct {
	System  System
	Sources []Source // default: Allot's own database
	Table   string   // default: the system's usual one
	Tags    []string // default: all

	// Columns lists the columns that have other names than usual, each as USUAL=ACTUAL.
	// "step=" means that the table has no step.
	Columns []string

	// Namespace, for CosId, imports only the counters named Namespace.NAME, each as tag
	// NAME.
	Namespace string

	// Ahead is how many IDs to leave to the old system, and 0 if that has stopped for
	// good. If it is nil, each counter gets 1,000 of its largest reservations, or as many
	// IDs as it has reserved so far if that is more.
	Ahead *int64

	// Limit is the tags' limit, and 0 for none. If it is nil, an existing tag keeps its own.
	Limit *int64
}

func (r Request) table() string { return cmp.Or(r.Table, r.System.Table()) }

func (r Request) sourceNames() (names []string) {
	for _, source := range r.Sources {
		names = append(names, source.Name)
	}
	return names
}

// covers reports whether r reads the same table as an earlier import did, in at
// least the same databases.
func (r Request) covers(earlier Record) bool {
	names := r.sourceNames()
	missing := func(name string) bool { return !slices.Contains(names, name) }
	return strings.EqualFold(strings.TrimSpace(r.table()), earlier.tableName()) && !slices.ContainsFunc(earlier.sourceNames(), missing)
}

// stopped reports whether the operator says that the old system will never run again.
func (r Request) stopped() bool { return r.Ahead != nil && *r.Ahead == 0 }

// tagOf returns the tag for one of the old system's names.
func (r Request) tagOf(name string) string {
	if r.Namespace == "" {
		return name
	}
	return strings.TrimPrefix(name, r.Namespace+".")
}

// A Plan is an import that has been worked out, but not yet applied.
type Plan struct {
	Outcomes []Outcome // sorted by name

	req      Request
	spec     tableSpec
	changed  []counter.Row            // the tags that Apply has written, as they were before
	counters map[string]sourceCounter // by name
	earlier  map[string]Record        // by tag: the earlier imports from the same system
}

// Prepare works out an import into the database of r. It changes nothing, and
// works before Allot's tables exist.
func Prepare(ctx context.Context, r *sqltx.Runner, req Request) (*Plan, error) {
	if len(req.Sources) == 0 {
		req.Sources = []Source{{Runner: r}}
	}
	spec, err := newTableSpec(req.System, req.table(), req.Columns)
	if err != nil {
		return nil, err
	}
	counters, err := readCounters(ctx, req.System, spec, req.Sources)
	if err != nil {
		return nil, err
	}
	names, err := req.choose(slices.Sorted(maps.Keys(counters)))
	if err != nil {
		return nil, err
	}
	rows, err := sqltx.SelectIfMigrated[counter.Row](ctx, r, r.Dialect.SelectTags())
	if err != nil {
		return nil, err
	}
	records, err := Records(ctx, r)
	if err != nil {
		return nil, err
	}
	p := &Plan{req: req, spec: spec, counters: counters, earlier: map[string]Record{}}
	for _, record := range records {
		if record.System == req.System {
			p.earlier[record.Tag] = record
		}
	}

	// spellings groups the names of existing and new tags that look alike.
	spellings := map[string][]string{}
	addSpelling := func(tag string) {
		appearance := counter.Appearance(tag)
		spellings[appearance] = append(spellings[appearance], tag)
	}
	for _, row := range rows {
		addSpelling(row.Tag)
	}
	for _, name := range names {
		addSpelling(req.tagOf(name))
	}

	byTag := counter.ByTag(rows)
	for _, name := range names {
		tag := req.tagOf(name)
		o := decide(req, name, counters[name], byTag[tag], p.earlier[tag])
		for _, other := range spellings[counter.Appearance(tag)] {
			if other != tag && o.Action == Create {
				o = o.refused("it looks like %q, or differs from it only by case, and two tags must not look alike; rename one", other)
			}
		}
		p.Outcomes = append(p.Outcomes, o)
	}
	return p, nil
}

// choose returns those of the old system's names that the request asks for.
func (r Request) choose(names []string) ([]string, error) {
	names = slices.DeleteFunc(names, func(name string) bool {
		inOtherNamespace := r.Namespace != "" && r.tagOf(name) == name
		notNamed := len(r.Tags) > 0 && !slices.Contains(r.Tags, r.tagOf(name))
		return inOtherNamespace || notNamed
	})
	for _, tag := range r.Tags {
		if !slices.ContainsFunc(names, func(name string) bool { return r.tagOf(name) == tag }) {
			return nil, fmt.Errorf("%w: table %s has no counter %q; list them with --dry-run", allot.ErrInvalid, r.table(), tag)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%w: table %s has no counter to import; check --from, --table and any --namespace", allot.ErrInvalid, r.table())
	}
	return names, nil
}

// Apply carries out the plan, with one transaction for each batch of tags. A tag may
// have changed since Prepare, so each is decided again under its lock. Afterwards
// Outcomes shows what was really done.
func (p *Plan) Apply(ctx context.Context, s *counter.Store) error {
	var pending []*Outcome
	for i := range p.Outcomes {
		if p.Outcomes[i].changes {
			pending = append(pending, &p.Outcomes[i])
		}
	}
	for batch := range slices.Chunk(pending, counter.BatchSize) {
		err := s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
			return p.write(ctx, s, tx, batch)
		})
		if err != nil {
			return fmt.Errorf("importing tag %q and those after it: %w; run the import again to continue from there", batch[0].Tag, err)
		}
	}
	// A process that was using a tag may have IDs in memory that are the old system's.
	// That is so even if the tag's counter was already ahead. Wait until it has dropped them.
	return counter.AwaitWatchers(ctx, p.changed...)
}

// write stores one batch of tags, and their records.
func (p *Plan) write(ctx context.Context, s *counter.Store, tx *sqltx.Tx, batch []*Outcome) error {
	var planned []string
	for _, o := range batch {
		planned = append(planned, o.Tag)
	}
	rows, err := s.Lock(ctx, tx, planned...)
	if err != nil {
		return err
	}
	v, err := s.History.Read(ctx, tx)
	if err != nil {
		return err
	}
	sources := strings.Join(p.req.sourceNames(), "\n")
	var (
		tags    []string
		claims  []counter.Claim
		records []any // the parameters of insertImports
	)
	for _, o := range batch {
		*o = decide(p.req, o.Name, p.counters[o.Name], rows[o.Tag], p.earlier[o.Tag]).checkStart(p.req, v)
		if o.changes {
			p.changed = append(p.changed, rows[o.Tag])
			tags = append(tags, o.Tag)
			claims = append(claims, counter.Claim{Tag: o.Tag, Past: o.Fence, Settings: o.settings})
			records = append(records, string(p.req.System), o.Tag, sources, p.spec.String(), o.Name, o.Last, o.Fence, v.Now)
		}
	}
	if len(tags) == 0 {
		return nil
	}
	if err := s.Claim(ctx, tx, rows, claims...); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, deleteImports(s.Dialect, len(tags)), sqltx.Args(tags, string(p.req.System))...); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, insertImports(s.Dialect, len(tags)), records...)
	return err
}
