package snowflake

// SortsAboveLeaf reports whether the generator is set up to take over from Leaf's
// Snowflake service: it has Leaf's layout, [Twitter], or [Config.Floor] names an ID
// to stay above. Otherwise its IDs may sort below those that Leaf made, because the
// default layout counts from a later epoch. [Config.FloorTime] is not enough, since a
// time says nothing about that epoch.
func (g *Generator) SortsAboveLeaf() bool {
	return g.cfg.Floor > 0 || g.Layout().String() == Twitter().String()
}
