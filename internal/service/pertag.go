package service

import (
	"strings"
	"sync"
)

// perTag holds a T for each of some tags. Keep only tags that are known to exist,
// or callers could fill the server's memory with names. The zero value is ready.
type perTag[T any] struct{ m sync.Map }

// find returns the tag's T, or nil.
func (p *perTag[T]) find(tag string) *T {
	found, _ := p.m.Load(tag)
	value, _ := found.(*T)
	return value
}

// add stores value unless the tag has a T already, and returns the one that is kept.
func (p *perTag[T]) add(tag string, value *T) *T {
	kept, _ := p.m.LoadOrStore(strings.Clone(tag), value)
	return kept.(*T)
}

func (p *perTag[T]) remove(tag string) { p.m.Delete(tag) }
