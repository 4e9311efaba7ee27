package sqlgen

// SelectArrival reads the one row of allot_server, with the columns of [Dialect.Probe].
func (d Dialect) SelectArrival() string {
	return "SELECT server_identity, since_ms, " + d.probe() + " FROM allot_server WHERE id = 1"
}

// InsertArrival adds that row. Parameters: server_identity, since_ms.
func (d Dialect) InsertArrival() string {
	return d.bind("INSERT INTO allot_server (id, server_identity, since_ms) VALUES (1, ?, ?)")
}

// UpdateArrival writes that row if it is as it was read. Parameters:
// server_identity, since_ms, and the since_ms that was read.
func (d Dialect) UpdateArrival() string {
	return d.bind("UPDATE allot_server SET server_identity = ?, since_ms = ? WHERE id = 1 AND since_ms = ?")
}
