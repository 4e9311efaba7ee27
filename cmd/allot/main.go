// Command allot hands out unique IDs and manages the tags behind them.
package main

import (
	"os"

	"github.com/allot/allot/internal/cli"
)

func main() { os.Exit(cli.Allot()) }
