// Package gormid is a GORM plugin that gives new rows their primary keys.
//
//	err := db.Use(gormid.New(a).Assign(&Order{}, "order").Assign(&Item{}, "item"))
//
// A model can opt in with a struct tag instead, on its key or on the embedded
// struct that holds its key:
//
//	ID int64 `allot:"order"`
//	ID uuids.UUID `allot:"uuidv7"` // or uuidv4
//	gorm.Model `allot:"order"`
//
// A key that is zero is filled before the model's hooks run, and cleared again
// if the row is not stored. A key that the caller set is kept.
//
// Before its first insert into a table, the plugin checks the tag against the real
// column. It lowers the tag's limit to what the column holds, and fails with
// [allot.ErrUnsafe] if the table has IDs that the tag would issue again.
package gormid

import (
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"gorm.io/gorm"

	"github.com/allot/allot"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/uuids"
)

// A Sequencer has a generator for each tag. An allocator.Allocator is one, and
// so is a [dualbuffer.Pool].
type Sequencer interface {
	Sequence(tag string) *dualbuffer.Sequence
}

// A Plugin says where each model's keys come from. Set it up, then pass it to
// [gorm.DB.Use], which reports any mistake. It may serve several databases.
type Plugin struct {
	tags    Sequencer
	defined map[string]allot.Generator
	models  []assignment

	inUse   atomic.Bool
	tooLate atomic.Bool // it was set up further while in use
}

// An assignment with no source takes it from the model's struct tag.
type assignment struct {
	model  any
	source *source
}

// A source makes keys: integers or UUIDs.
type source struct {
	tag  string // empty if the caller gave the generator
	ints allot.Generator
	uuid func() uuids.UUID
}

var _ gorm.Plugin = (*Plugin)(nil)

// New returns a plugin that takes the IDs of tags from a, which may be nil if no
// model names a tag.
func New(a Sequencer) *Plugin {
	return &Plugin{tags: a, defined: map[string]allot.Generator{}}
}

// Assign takes the model's integer keys from a tag. Like the other ways to
// assign, it overrides a struct tag and covers every insert into the model's table.
func (p *Plugin) Assign(model any, tag string) *Plugin {
	return p.assign(model, &source{tag: tag})
}

// AssignGenerator takes the model's integer keys from g.
func (p *Plugin) AssignGenerator(model any, g allot.Generator) *Plugin {
	return p.assign(model, &source{ints: g})
}

// AssignUUID takes the model's keys from next, such as [uuids.NewV7]. The key is
// a [uuids.UUID], a [uuids.Binary], a uuid.UUID or a string.
func (p *Plugin) AssignUUID(model any, next func() uuids.UUID) *Plugin {
	return p.assign(model, &source{uuid: next})
}

// Register checks models that have a struct tag at start, and not at their first
// insert. It also makes their tables known, which db.Table(name).Create needs
// when it is given a map: that call carries no model to read the tag from.
func (p *Plugin) Register(models ...any) *Plugin {
	for _, model := range models {
		p.assign(model, nil)
	}
	return p
}

// Define makes name stand for g in struct tags and in [Plugin.Assign].
func (p *Plugin) Define(name string, g allot.Generator) *Plugin {
	if p.open() {
		p.defined[name] = g
	}
	return p
}

func (p *Plugin) assign(model any, s *source) *Plugin {
	if p.open() {
		p.models = append(p.models, assignment{model, s})
	}
	return p
}

// open reports whether p may still change. A late change makes inserts fail:
// ignored, it would leave a model on the database's own counter.
func (p *Plugin) open() bool {
	p.tooLate.Store(p.inUse.Load())
	return !p.tooLate.Load()
}

// Name implements [gorm.Plugin].
func (*Plugin) Name() string { return "allot" }

// Initialize implements [gorm.Plugin]. It does no I/O.
func (p *Plugin) Initialize(db *gorm.DB) error {
	c := &catalog{plugin: p}
	for _, a := range p.models {
		if err := c.add(db, a); err != nil {
			return err
		}
	}
	create, update := db.Callback().Create(), db.Callback().Update()
	gormCreate := create.Get("gorm:create")
	if gormCreate == nil {
		return invalid("this database has no gorm:create callback; open it with a dialector")
	}
	p.inUse.Store(true)
	// The transaction's callbacks cannot serve as anchors: with
	// SkipDefaultTransaction they do not exist.
	return errors.Join(
		create.Before("*").Register("allot:assign", c.beginCreate),
		create.Replace("gorm:create", func(db *gorm.DB) { insert(db, gormCreate) }),
		create.After("*").Register("allot:finish", finish),
		update.Before("*").Register("allot:begin", c.beginUpdate),
		update.After("*").Register("allot:finish", finish),
	)
}

// resolve finds the generator of a source that names one.
func (p *Plugin) resolve(s source) (source, error) {
	g, defined := p.defined[s.tag]
	switch {
	case s.tag == "":
	case defined:
		s.ints = g
	case s.tag == "uuidv7":
		s.uuid = uuids.NewV7
	case s.tag == "uuidv4":
		s.uuid = uuids.NewV4
	case isNil(p.tags):
		return s, fmt.Errorf("tag %q needs an allocator; pass one to gormid.New", s.tag)
	default:
		s.ints = p.tags.Sequence(s.tag)
	}
	if s.uuid == nil && isNil(s.ints) {
		return s, errors.New("its tag is empty or its generator is nil")
	}
	return s, nil
}

// agrees reports whether s and t can fill one column without repeating a key.
func (s source) agrees(t source) bool {
	if s.uuid != nil || t.uuid != nil {
		return s.uuid != nil && t.uuid != nil
	}
	return s.tag != "" && s.tag == t.tag || reflect.ValueOf(s.ints).Comparable() && s.ints == t.ints
}

func isNil(x any) bool {
	v := reflect.ValueOf(x)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("gormid: %w: %w", allot.ErrInvalid, fmt.Errorf(format, args...))
}
