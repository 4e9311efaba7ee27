// Command migrate creates and removes Allot's tables. It is `allot migrate` on its own.
package main

import (
	"os"

	"github.com/allot/allot/internal/cli"
)

func main() { os.Exit(cli.Migrate()) }
