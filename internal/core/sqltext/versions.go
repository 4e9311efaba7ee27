package sqltext

// VersionTable records which of Allot's migrations have run. It is apart from
// any goose table of the application's.
const VersionTable = "allot_schema_version"

// Statements on [VersionTable].
const (
	CreateVersionTable = "CREATE TABLE IF NOT EXISTS " + VersionTable + " (version_id BIGINT NOT NULL PRIMARY KEY)"
	SelectVersions     = "SELECT version_id FROM " + VersionTable + " ORDER BY version_id DESC"
	DropVersionTable   = "DROP TABLE IF EXISTS " + VersionTable
)

// These count what removing the tables would lose.
const (
	CountTags   = "SELECT COUNT(*) FROM id_generator"
	CountSeries = "SELECT COUNT(*) FROM allot_serials"
	CountLeases = "SELECT COUNT(*) FROM allot_leases WHERE token <> ''"
)

// InsertVersion records a migration, unless another process just has.
func (d Dialect) InsertVersion(version int64) string {
	values := " INTO " + VersionTable + " (version_id) VALUES (" + itoa(version) + ")"
	if d.IsMySQL() {
		return "INSERT IGNORE" + values
	}
	return "INSERT" + values + " ON CONFLICT DO NOTHING"
}

// DeleteVersion forgets a migration.
func DeleteVersion(version int64) string {
	return "DELETE FROM " + VersionTable + " WHERE version_id = " + itoa(version)
}
