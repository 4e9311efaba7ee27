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

// A Sequencer returns the generator of a tag. Both *allocator.Allocator and
// *[dualbuffer.Pool] are Sequencers.
type Sequencer interface {
	Sequence(tag string) *dualbuffer.Sequence
}

// A Plugin says where each model's keys come from. Set it up, then pass it to
// [gorm.DB.Use], which reports any mistake. It may serve several databases.
type Plugin struct {
	tags    Sequencer
	defined map[string]allot.Generator
	models  []assignment

	inUse        atomic.Bool
	changedInUse atomic.Bool // Assign or its like was called after Use
}

// An assignment is one call of Assign or its like. After Register, source is nil, and
// the model's struct tag names it.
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

// Assign makes the model take its integer keys from a tag. Like AssignGenerator and
// AssignUUID, it overrides a struct tag, and it covers every insert into the model's
// table, even through another struct or a map.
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

// Register makes Use check the struct tags of models, so that a mistake shows at start
// and not at the first insert. It also tells the plugin their tables. That is needed
// to insert a map with db.Table(name).Create, which has no model to read a struct tag
// from.
func (p *Plugin) Register(models ...any) *Plugin {
	for _, model := range models {
		p.assign(model, nil)
	}
	return p
}

// Define makes name stand for g in struct tags and in [Plugin.Assign].
func (p *Plugin) Define(name string, g allot.Generator) *Plugin {
	if p.mayChange() {
		p.defined[name] = g
	}
	return p
}

func (p *Plugin) assign(model any, s *source) *Plugin {
	if p.mayChange() {
		p.models = append(p.models, assignment{model, s})
	}
	return p
}

// mayChange reports whether p can still be set up, which ends at Use. A change after
// that makes every insert fail. Ignoring it would be worse: the model would silently
// stay on the database's own counter.
func (p *Plugin) mayChange() bool {
	if p.inUse.Load() {
		p.changedInUse.Store(true)
		return false
	}
	return true
}

// Name implements [gorm.Plugin].
func (*Plugin) Name() string { return "allot" }

// Initialize implements [gorm.Plugin]. It does no I/O.
func (p *Plugin) Initialize(db *gorm.DB) error {
	models := &registry{plugin: p}
	for _, a := range p.models {
		if err := models.add(db, a); err != nil {
			return err
		}
	}
	create, update := db.Callback().Create(), db.Callback().Update()
	gormCreate := create.Get("gorm:create")
	if gormCreate == nil {
		return invalid("this database has no gorm:create callback; open it with a dialector")
	}
	p.inUse.Store(true)
	// These run first and last ("*"), rather than next to GORM's callbacks for the
	// transaction, because with SkipDefaultTransaction those do not exist.
	return errors.Join(
		create.Before("*").Register("allot:assign", models.beginCreate),
		create.Replace("gorm:create", func(db *gorm.DB) { insert(db, gormCreate) }),
		create.After("*").Register("allot:finish", finish),
		update.Before("*").Register("allot:begin", models.beginUpdate),
		update.After("*").Register("allot:finish", finish),
	)
}

// resolve returns s with the generator that its tag stands for.
func (p *Plugin) resolve(s source) (source, error) {
	g, defined := p.defined[s.tag]
	switch {
	case s.tag == "": // the caller gave the generator itself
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

// isCompatible reports whether s and t can both fill one column without repeating a
// key. That is so for any two sources of UUIDs, and for integers from the same tag or
// generator.
func (s source) isCompatible(t source) bool {
	if s.uuid != nil || t.uuid != nil {
		return s.uuid != nil && t.uuid != nil
	}
	if s.tag != "" && s.tag == t.tag {
		return true
	}
	return reflect.ValueOf(s.ints).Comparable() && s.ints == t.ints // == would panic otherwise
}

// isNil is also true for a nil pointer inside an interface.
func isNil(x any) bool {
	v := reflect.ValueOf(x)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("gormid: %w: %w", allot.ErrInvalid, fmt.Errorf(format, args...))
}
