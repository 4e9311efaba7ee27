// Package schema embeds Allot's migration files, which are in goose's format.
// Package migrations runs them, and sqltext.Schema joins them into one script.
package schema

import "embed"

// Files has a folder for each of mysql, postgres and sqlite. MariaDB uses mysql.
//
//go:embed mysql postgres sqlite
var Files embed.FS
