// Command container runs a test server in Docker, with testcontainers-go:
//
//	container KIND [SERVER FLAG...]
//
// It prints the server's host:port, and removes the container when its own input
// ends. If no Docker engine answers, it prints nothing and succeeds.
//
// Package testdb runs this program and does not import testcontainers-go, because
// `go mod tidy` in an application downloads whatever the tests of Allot's packages
// import. For testcontainers-go that is some forty modules.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

const (
	startLimit        = 2 * time.Minute
	pullAndStartLimit = 10 * time.Minute
)

type image struct {
	name, port string
	env        map[string]string
}

var images = map[string]image{
	"mysql":    {"mysql:9", "3306/tcp", map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes"}},
	"mariadb":  {"mariadb:10.11", "3306/tcp", map[string]string{"MARIADB_ALLOW_EMPTY_ROOT_PASSWORD": "yes"}},
	"postgres": {"postgres:15", "5432/tcp", map[string]string{"POSTGRES_HOST_AUTH_METHOD": "trust"}},
	"redis":    {"redis:7", "6379/tcp", nil},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 || images[os.Args[1]].name == "" {
		log.Fatal("usage: container mysql|mariadb|postgres|redis [SERVER FLAG...]")
	}
	if !dockerAnswers() {
		return
	}
	image := images[os.Args[1]]
	if err := run(image, os.Args[2:]); err != nil {
		log.Fatalf("starting %s: %v", image.name, err)
	}
}

func dockerAnswers() (ok bool) {
	defer func() { _ = recover() }() // testcontainers panics when it finds no engine
	provider, err := testcontainers.ProviderDefault.GetProvider()
	if err != nil {
		return false
	}
	defer func() { _ = provider.Close() }()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return provider.Health(ctx) == nil
}

func run(image image, flags []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), pullAndStartLimit)
	defer cancel()
	c, err := testcontainers.Run(ctx, image.name,
		testcontainers.WithExposedPorts(image.port),
		testcontainers.WithEnv(image.env),
		testcontainers.WithCmdArgs(flags...), // each image passes flags on to its server
		testcontainers.WithWaitStrategyAndDeadline(startLimit, wait.ForListeningPort(image.port).WithStartupTimeout(startLimit)),
	)
	defer func() { _ = testcontainers.TerminateContainer(c) }()
	if err != nil {
		return err
	}
	addr, err := c.PortEndpoint(ctx, image.port, "")
	if err != nil {
		return err
	}
	fmt.Println(addr)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
