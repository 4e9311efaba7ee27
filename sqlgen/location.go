package sqlgen

// Location selects what tells this id_generator from the others on its server.
func (d Dialect) Location() string {
	return d.pick("SELECT DATABASE()", "SELECT current_database()::text", "SELECT file FROM pragma_database_list WHERE name = 'main'")
}
