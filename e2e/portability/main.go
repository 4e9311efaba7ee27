// Command portability checks that a module's packages compile without cgo on
// macOS and Windows:
//
//	portability FOLDER
//
// It checks the types of every package and of all that it imports, but generates no
// code. That takes about a tenth of the time of cross-compiling with an empty build
// cache.
package main

import (
	"fmt"
	"log"
	"os"

	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: portability FOLDER")
	}
	for _, target := range []struct{ os, arch string }{{"darwin", "arm64"}, {"windows", "amd64"}} {
		loaded, err := packages.Load(&packages.Config{
			Mode: packages.LoadAllSyntax,
			Dir:  os.Args[1],
			Env:  append(os.Environ(), "CGO_ENABLED=0", "GOOS="+target.os, "GOARCH="+target.arch),
		}, "./...")
		if err != nil {
			log.Fatal(err)
		}
		if len(loaded) == 0 {
			log.Fatalf("%s holds no packages", os.Args[1])
		}
		if packages.PrintErrors(loaded) > 0 {
			log.Fatalf("the code does not compile for %s/%s", target.os, target.arch)
		}
		fmt.Printf("ok  \t%d packages for %s/%s\n", len(loaded), target.os, target.arch)
	}
}
