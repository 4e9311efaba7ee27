package dsn_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/dsn"
)

var redisAccepted = []struct {
	in, want, password string
	tls                bool
}{
	{"h", "redis://h:6379/0", "", false},
	{"h:1", "redis://h:1/0", "", false},
	{" 'REDIS://:zq@h:1/2'\r\n", "redis://h:1/2", "zq", false},
	{"rediss://u:zq@zq/zq#zq@[::1]/2?dial_timeout=1s", "redis://[::1]:6379/2", "zq@zq/zq#zq", true},
	{"redis://:zq/zq+zq=@h", "redis://h:6379/0", "zq/zq+zq=", false},
	{"valkeys://h?password=zq@zq", "redis://h:6379/0", "zq@zq", true},
	{"unix://:zq@/run/r.sock?db=3", "unix:///run/r.sock?db=3", "zq", false},
	{"redis://a:1,b:2/3?master_name=m&password=zq", "redis+sentinel://a:1,b:2/3?master_name=m", "zq", false},
	{"redis://:zq@a:1?addr=b:2", "redis+cluster://a:1,b:2", "zq", false},
	{"rediss+cluster://:zq@a:1/0", "redis+cluster://a:1", "zq", true},
}

var redisRefused = []struct{ in, want string }{
	{"", "empty"},
	{"redis://", "no host"},
	{"http://:zq@h", "not a known form"},
	{"redis://:zq@zq/zq@h", "%40"},
	{"redis://:zq@h/one", "database number"},
	{"redis://:zq@h?ssl=true", "unexpected option: ssl"},
	{"redis://h?password=zq&zq=zq", "%26"},
	{"h:1,password=zq,ssl=True", "NAME=VALUE"},
	{"redis-sentinel://:zq@h", "master_name"},
	{"redis://:zq@a,b/1", "only database 0"},
}

func TestRedisSpellingsNameOneServerASentinelOrACluster(t *testing.T) {
	for _, c := range redisAccepted {
		got, err := dsn.Redis(c.in)
		var password string
		var tls bool
		switch {
		case got.Single != nil:
			password, tls = got.Single.Password, got.Single.TLSConfig != nil
		case got.Sentinel != nil:
			password, tls = got.Sentinel.Password, got.Sentinel.TLSConfig != nil
		case got.Cluster != nil:
			password, tls = got.Cluster.Password, got.Cluster.TLSConfig != nil
		}
		if err != nil || got.String() != c.want || password != c.password || tls != c.tls {
			t.Errorf("%q: got %v, password %q, TLS %t, %v; want %+v", c.in, got, password, tls, err, c)
		}
		if s := shown(t, got); strings.Contains(s, secret) {
			t.Errorf("%q leaks its password: %s", c.in, s)
		}
	}
}

func TestARedisRefusalNamesTheRemedyAndNeverThePassword(t *testing.T) {
	for _, c := range redisRefused {
		_, err := dsn.Redis(c.in)
		checkRefusal(t, c.in, err, c.want)
	}
}

func FuzzRedis(f *testing.F) {
	for _, c := range redisAccepted {
		f.Add(c.in)
	}
	for _, c := range redisRefused {
		f.Add(c.in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		target, err := dsn.Redis(in)
		if (err != nil) != (target == dsn.RedisTarget{}) || err != nil && !errors.Is(err, allot.ErrInvalid) {
			t.Fatalf("got %v, %v", target, err)
		}
	})
}
