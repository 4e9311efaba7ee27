package testdb

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

var errNoDocker = errors.New("no Docker engine answers")

// startContainer starts a shared server in Docker, or returns errNoDocker.
func startContainer(k Kind) (addr string, stop func(), err error) {
	if os.Getenv("ALLOT_TEST_DOCKER") == "0" {
		return "", nil, errNoDocker
	}
	root, err := moduleRoot()
	if err != nil {
		return "", nil, err
	}
	args := append([]string{"-C", root, "run", "./internal/testdb/container", string(k)}, sharedFlags(k)...)
	return runContainerProgram(k, exec.Command("go", args...))
}

// runContainerProgram starts the program in the folder container, and waits until
// its server answers.
func runContainerProgram(k Kind, cmd *exec.Cmd) (addr string, stop func(), err error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return "", nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() {
		if err := cmd.Wait(); err != nil {
			return "", nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
		}
		return "", nil, errNoDocker
	}
	addr = lines.Text()
	stop = func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	}
	if err := awaitReady(k, addr, nil); err != nil {
		stop()
		return "", nil, fmt.Errorf("waiting for %s in its container: %w", k, err)
	}
	return addr, stop, nil
}

// moduleRoot returns the folder of Allot's go.mod, from any module of the repository.
func moduleRoot() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/allot/allot").Output()
	if err != nil {
		return "", fmt.Errorf("finding Allot's module with go list: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}
