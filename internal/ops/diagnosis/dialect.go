package diagnosis

// Dialect names the monitor's database, as [Survey] does, but does no I/O.
func (m *Monitor) Dialect() string { return string(m.runner.Dialect) }
