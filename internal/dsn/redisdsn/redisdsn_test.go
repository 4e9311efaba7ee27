package redisdsn_test

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/dsn/redisdsn"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

const awkward = "p@ss/w#rd: 100%?+(é)"

// None of these clients connects.
func TestSpellingsNameOneServerASentinelOrACluster(t *testing.T) {
	for in, want := range map[string]string{
		"h":                        "h:6379 0  false",
		" 'REDIS://:zq@h:1/2'\r\n": "h:1 2 zq false",
		"rediss://u:zq@zq/zq#zq@[::1]/2?dial_timeout=1s": "[::1]:6379 2 zq@zq/zq#zq true",
		"valkeys://h?password=zq@zq":                     "h:6379 0 zq@zq true",
		"redis://:zq%2Fzq+zq=@h":                         "h:6379 0 zq/zq+zq= false",
		"redis://:zq/zq+zq=@h":                           "h:6379 0 zq/zq+zq= false",
		"unix://:zq@/run/r.sock?db=3":                    "/run/r.sock 3 zq false",
		"redis://a:1,b:2/3?master_name=m&password=zq":    "FailoverClient 3 zq false",
		"redis://:zq@a:1?addr=b:2":                       "[a:1 b:2] zq false",
		"rediss+cluster://:zq@a:1/0":                     "[a:1] zq true",
	} {
		client, err := redisdsn.Open(in)
		var got string
		switch c := client.(type) {
		case *redis.Client:
			got = fmt.Sprintf("%s %d %s %t", c.Options().Addr, c.Options().DB, c.Options().Password, c.Options().TLSConfig != nil)
		case *redis.ClusterClient:
			got = fmt.Sprintf("%s %s %t", c.Options().Addrs, c.Options().Password, c.Options().TLSConfig != nil)
		}
		if err != nil || got != want {
			t.Fatalf("%q: got %q, %v; want %q", in, got, err, want)
		}
		_ = client.Close()
	}
}

func TestARefusalNamesTheRemedyAndNeverThePassword(t *testing.T) {
	for in, want := range map[string]string{
		"":                            "empty",
		"redis://":                    "not a known form",
		"http://:zq@h":                "not a known form",
		"redis://:zq@zq/zq@h":         "%40",
		"redis://:zq@h/one":           "database number",
		"redis://:zq@h?ssl=true":      "unexpected option: ssl",
		"redis://h?password=zq&zq=zq": "%26",
		"h:1,password=zq,ssl=True":    "NAME=VALUE",
		"redis-sentinel://:zq@h":      "master_name",
		"redis://:zq@a,b/1":           "only database 0",
	} {
		_, err := redisdsn.Open(in)
		if !errors.Is(err, allot.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "zq") {
			t.Errorf("%q: got %v, want ErrInvalid with %q and no password", in, err, want)
		}
	}
}

func TestRedisSpellingsLogInWithAnAwkwardPassword(t *testing.T) {
	server := testdb.StartRedis(t)
	connect := func(s string) *redis.Client {
		client, err := redisdsn.Open(s)
		expect.NoError(t, err)
		t.Cleanup(func() { _ = client.Close() })
		return client.(*redis.Client)
	}
	expect.NoError(t, connect(server.Addr).Do(t.Context(), "ACL", "SETUSER", "app", "on", ">"+awkward, "+@all").Err())
	for _, s := range []string{
		"redis://app:" + awkward + "@" + server.Addr + "/2",
		" REDIS://" + url.UserPassword("app", awkward).String() + "@" + server.Addr + "/2\r\n",
		server.Addr + "?db=2&username=app&password=" + url.QueryEscape(awkward),
	} {
		if info, err := connect(s).ClientInfo(t.Context()).Result(); err != nil || info.User != "app" || info.DB != 2 {
			t.Errorf("%q reaches %+v, %v", s, info, err)
		}
	}
}
