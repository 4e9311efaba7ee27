package dualbuffer

// An index finds sequences by tag. It is read-only once built.
type index struct {
	// Most programs have a few tags, and hashing a name takes longer than issuing an ID.
	// So each tag also has a slot, which is quick to compute, and the map is used
	// only for a tag whose slot another has taken. With up to a dozen tags, that halves
	// the time of Pool.Next. With a hundred or more it makes no difference.
	slots [256]*Sequence
	all   map[string]*Sequence
}

// slot mixes a tag's length, first byte and last byte.
func slot(tag string) uint8 {
	if tag == "" {
		return 0
	}
	return uint8(len(tag))*37 + tag[0]*11 + tag[len(tag)-1]
}

func newIndex(buffers map[string]*buffer) *index {
	x := &index{all: make(map[string]*Sequence, len(buffers))}
	for tag, b := range buffers {
		x.slots[slot(tag)], x.all[tag] = b.seq, b.seq
	}
	return x
}

// find returns the tag's sequence, or nil.
func (x *index) find(tag string) *Sequence {
	if s := x.slots[slot(tag)]; s != nil && s.tag == tag {
		return s
	}
	return x.all[tag]
}
