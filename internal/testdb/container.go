package testdb

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

func dockerAnswers() (ok bool) {
	if os.Getenv("ALLOT_TEST_DOCKER") == "0" {
		return false
	}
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

func startContainer(k Kind) (addr string, stop func(), err error) {
	image := map[Kind]struct {
		name, port string
		env        map[string]string
	}{
		MySQL:     {"mysql:9", "3306/tcp", map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes"}},
		MariaDB:   {"mariadb:10.11", "3306/tcp", map[string]string{"MARIADB_ALLOW_EMPTY_ROOT_PASSWORD": "yes"}},
		Postgres:  {"postgres:15", "5432/tcp", map[string]string{"POSTGRES_HOST_AUTH_METHOD": "trust"}},
		redisKind: {"redis:7", "6379/tcp", nil},
	}[k]
	ctx, cancel := context.WithTimeout(context.Background(), 5*waitLimit) // it may pull the image
	defer cancel()
	c, err := testcontainers.Run(ctx, image.name,
		testcontainers.WithExposedPorts(image.port),
		testcontainers.WithEnv(image.env),
		testcontainers.WithCmdArgs(sharedFlags(k)...), // each image passes flags on to its server
		testcontainers.WithWaitStrategyAndDeadline(waitLimit, wait.ForListeningPort(image.port).WithStartupTimeout(waitLimit)),
	)
	stop = func() { _ = testcontainers.TerminateContainer(c) }
	if err == nil {
		addr, err = c.PortEndpoint(ctx, image.port, "")
	}
	if err == nil {
		err = awaitReady(k, addr, nil)
	}
	if err != nil {
		stop()
		return "", nil, fmt.Errorf("starting %s: %w", image.name, err)
	}
	return addr, stop, nil
}
