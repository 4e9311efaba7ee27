//go:build unix

package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.yaml.in/yaml/v3"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// A manifest has the fields of a Job, a Deployment or a Service that the tests act on.
type manifest struct {
	Kind string
	Spec struct {
		Template struct {
			Metadata struct{ Labels map[string]string }
			Spec     pod
		}
		Selector yaml.Node
		Ports    []struct {
			TargetPort string `yaml:"targetPort"`
		}
	}
}

type pod struct {
	Containers []struct {
		Args  []string
		Env   []struct{ Name, Value string }
		Ports []struct {
			Name   string
			Number int `yaml:"containerPort"`
		}
		Mounts []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
		Startup   probe `yaml:"startupProbe"`
		Liveness  probe `yaml:"livenessProbe"`
		Readiness probe `yaml:"readinessProbe"`
	}
	Volumes []struct {
		Name   string
		Secret struct {
			Name  string `yaml:"secretName"`
			Items []struct{ Key, Path string }
		}
	}
}

type probe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

// readManifests returns the objects of a file in deploy/kubernetes, by kind.
func readManifests(t *testing.T, name string) map[string]manifest {
	file := expect.Value(os.Open("../../deploy/kubernetes/" + name))
	defer file.Close()
	manifests := map[string]manifest{}
	for decoder := yaml.NewDecoder(file); ; {
		var m manifest
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			return manifests
		}
		expect.NoError(t, err)
		manifests[m.Kind] = m
	}
}

// A container is a pod's container, set up to run on this machine.
type container struct {
	site
	args      []string
	addresses map[string]string // by the port's name
}

// prepare does what the kubelet does before it starts a pod's container. Only two
// things differ: the volumes are in a temporary folder, and the ports are on loopback.
// secrets holds the value of each "SECRET/KEY".
func (p pod) prepare(t *testing.T, secrets map[string]string) container {
	spec := p.Containers[0]
	// As in the Dockerfile, there is no place for a default database.
	c := container{site: newSite(t, "XDG_DATA_HOME=/dev/null", "XDG_DATA_DIRS=/dev/null"), addresses: map[string]string{}}
	var replacements []string
	for _, mount := range spec.Mounts {
		dir := filepath.Join(c.dir, mount.Path)
		replacements = append(replacements, mount.Path, dir)
		expect.NoError(t, os.MkdirAll(dir, 0o700))
		for _, volume := range p.Volumes {
			for _, item := range volume.Secret.Items {
				if volume.Name == mount.Name {
					c.write(filepath.Join(mount.Path, item.Path), secrets[volume.Secret.Name+"/"+item.Key])
				}
			}
		}
	}
	for _, port := range spec.Ports {
		c.addresses[port.Name] = fmt.Sprint("127.0.0.1:", testdb.Port(t))
		replacements = append(replacements, fmt.Sprint("=:", port.Number), "="+c.addresses[port.Name])
	}
	local := strings.NewReplacer(replacements...)
	for _, arg := range spec.Args {
		c.args = append(c.args, local.Replace(arg))
		if strings.Contains(local.Replace(arg), "=:") {
			t.Fatalf("%s is not one of the container's ports", arg)
		}
	}
	for _, variable := range spec.Env {
		c.env = append(c.env, variable.Name+"="+local.Replace(variable.Value))
	}
	return c
}

// passes sends a probe as the kubelet does: with no token, and to the pod's address.
func (c container) passes(p probe) bool {
	req := expect.Value(http.NewRequest(http.MethodGet, "http://"+c.addresses[p.HTTPGet.Port]+p.HTTPGet.Path, nil))
	req.Host = "10.244.0.7:8080"
	req.Header.Set("User-Agent", "kube-probe/1.34")
	reply, err := http.DefaultClient.Do(req)
	expect.NoError(c.t, err)
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}

func TestTheKubernetesManifestsMigrateServeAndSurviveAnOutage(t *testing.T) {
	t.Parallel()
	const adminToken = "admin-0123456789abcdef"
	db := testdb.New(t, testdb.Postgres)
	user, password := db.NewUser(t)
	network := testdb.Proxy(t, db.Addr)
	secrets := map[string]string{
		"allot-migrate/dsn": db.URL + "\n",
		"allot/dsn":         db.Via(t, network.Addr).As(t, user, password).URL + "\n",
		"allot/tokens":      serveToken + " draw\n" + adminToken + " admin\n",
	}

	job := readManifests(t, "migrate.yaml")["Job"].Spec.Template
	migration := job.Spec.prepare(t, secrets)
	migration.run("allot", migration.args...)
	db.MustExec(t, migration.run("allot", "sql", "grants", "--dialect", "postgres", "--user", user))

	manifests := readManifests(t, "serve.yaml")
	template := manifests["Deployment"].Spec.Template
	c, probes := template.Spec.prepare(t, secrets), template.Spec.Containers[0]
	server := c.start(c.args...)
	if !c.passes(probes.Startup) || !c.passes(probes.Liveness) || !c.passes(probes.Readiness) {
		t.Fatalf("a probe fails on a healthy server:\n%s", server.log())
	}

	// The Service leads to the servers' two ports, and not to the migration.
	service := manifests["Service"].Spec
	var selector map[string]string
	expect.NoError(t, service.Selector.Decode(&selector))
	expect.Equal(t, "the Service's selector", fmt.Sprint(selector), fmt.Sprint(template.Metadata.Labels))
	expect.Equal(t, "the Service selects the Job", fmt.Sprint(selector) == fmt.Sprint(job.Metadata.Labels), false)
	expect.Equal(t, "the first port", "http://"+c.addresses[service.Ports[0].TargetPort], server.url)
	client := redis.NewClient(&redis.Options{Addr: c.addresses[service.Ports[1].TargetPort], Password: serveToken, ReadTimeout: time.Minute})
	defer client.Close()

	c.run("allot", "tag", "create", "order") // as with kubectl exec
	server.get("/v1/ids/order", "", "^401")
	server.get("/api/segment/get/order", serveToken, "^200 1$")
	expect.Equal(t, "INCR", expect.Value(client.Incr(t.Context(), "order").Result()), 2)

	// In an outage the pod stays in service until its IDs are gone, and is never restarted.
	network.Cut()
	expect.Eventually(t, "the outage to show", func() bool {
		return strings.Contains(server.get("/metrics", adminToken, "^200"), "allot_database_up 0")
	})
	expect.Equal(t, "ready, with IDs in memory", c.passes(probes.Readiness), true)
	server.get("/v1/ids/order?count=998&format=text", serveToken, `\n1000\n$`)
	expect.Eventually(t, "readiness to fail", func() bool { return !c.passes(probes.Readiness) })
	expect.Equal(t, "live, with no IDs", c.passes(probes.Liveness), true)
	network.Heal()
	expect.Eventually(t, "readiness", func() bool { return c.passes(probes.Readiness) })

	server.Stop()
	if log := server.log(); !server.cmd.ProcessState.Success() || strings.Contains(log, password) {
		t.Errorf("%v:\n%s", server.cmd.ProcessState, log)
	}
}

// grafanaQueries returns every PromQL query of the dashboard, with its variables filled in.
func grafanaQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	expect.NoError(t, json.Unmarshal(expect.Value(os.ReadFile("../../deploy/grafana.json")), &dashboard))
	variables := strings.NewReplacer("$job", "allot", "$instance", ".*", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			query := variables.Replace(target.Expr)
			if strings.Contains(query, "$") {
				t.Errorf("the panel %q uses an unknown variable: %s", panel.Title, query)
			}
			queries = append(queries, query)
		}
	}
	return queries
}

func TestEveryQueryOfTheGrafanaDashboardParses(t *testing.T) {
	t.Parallel()
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range grafanaQueries(t) {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, query)
	}
	s := newSite(t)
	s.write("rules.yml", rules)
	if out, err := testdb.Command(t, "prometheus", "promtool", "check", "rules", filepath.Join(s.dir, "rules.yml")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestServeExportsEveryMetricThatTheDashboardTheAlertsAndTheManualName(t *testing.T) {
	t.Parallel()
	// Some series exist only while something is wrong, so nearly fill a tag.
	s := newSite(t)
	s.run("allot", "tag", "create", "order", "--limit", "10")
	p := s.serve("--resp", "0")
	p.get("/v1/ids/order?count=9", "", "^200")
	var exported string
	expect.Eventually(t, "the findings to show", func() bool {
		exported = p.get("/metrics", "", "^200")
		return strings.Contains(exported, "allot_tag_finding{")
	})
	// labelsOf returns the labels of a metric's first series.
	labelsOf := func(metric string) string {
		series := regexp.MustCompile(`(?m)^` + metric + `(\{.*\})? `).FindString(exported)
		if series == "" {
			t.Errorf("%s is not exported", metric)
		}
		return series
	}

	for _, file := range []string{"deploy/alerts.yml", "deploy/grafana.json", "docs/deploying.md"} {
		names := regexp.MustCompile(`allot_\w+`).FindAllString(s.read("../../"+file), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			labelsOf(name)
		}
	}

	// A query has a selector after each metric. The labels that it filters or groups by must exist too.
	selector, label := regexp.MustCompile(`(\w+)\{`), regexp.MustCompile(`(\w+)[=!][=~]?"|by \(([^)]*)\)`)
	for _, query := range grafanaQueries(t) {
		metrics := selector.FindAllStringSubmatch(query, -1)
		if len(metrics) == 0 {
			t.Errorf("%s selects no metric by job", query)
		}
		for _, metric := range metrics {
			series := labelsOf(metric[1])
			for _, match := range label.FindAllStringSubmatch(query, -1) {
				for name := range strings.SplitSeq(match[1]+match[2], ", ") {
					if !slices.Contains([]string{"job", "instance"}, name) && !strings.Contains(series, name+`="`) {
						t.Errorf("%s uses the label %s, which %s lacks", query, name, series)
					}
				}
			}
		}
	}
}
