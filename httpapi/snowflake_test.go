package httpapi

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/snowflake"
)

func (s *server) snowflakes(cfg snowflake.Config) *snowflake.Generator {
	gen := expect.Value(snowflake.Lease(s.t.Context(), s.alloc, cfg))
	s.t.Cleanup(func() { _ = gen.Close() })
	return gen
}

func TestSnowflakeIDsAreIssuedAndDecodedInTheServersLayout(t *testing.T) {
	s := newServer(t, Config{})
	s = s.with(Config{Snowflake: s.snowflakes(snowflake.Config{Layout: snowflake.JS(), Holder: "ids-1"})})
	before := time.Now().Add(-time.Second)
	ids := decode[idList](s.do("POST /v1/snowflakes?count=300").is(200)).IDs
	if parts := decode[snowflake.Parts](s.do("GET /v1/snowflakes/" + ids[299]).is(200)); parts.Time.Before(before) || time.Until(parts.Time) > time.Minute {
		t.Errorf("%s decodes to %+v", ids[299], parts)
	}
	s.do("GET /v1/snowflakes/9007199254740992").is(400)
	s.do("GET /v1/status").is(200, `"holder":"ids-1"`, "2093")
	s.do("GET /api/snowflake/get/order").is(500, "could sort below")
}

// leafID is the ID of worker 39 and sequence 3448, as Leaf computes it.
func leafID(unixMilli int64) int64 { return (unixMilli-1288834974657)<<22 | 39<<12 | 3448 }

func TestLeafsClientsGetSnowflakeIDsAboveThoseOfALeafWhoseClockRanAhead(t *testing.T) {
	s := newServer(t, Config{})
	stored := leafID(time.Now().Add(time.Minute).UnixMilli())
	s = s.with(Config{Snowflake: s.snowflakes(snowflake.Config{Layout: snowflake.Twitter(), Floor: stored})})
	if id := expect.Value(strconv.ParseInt(s.do("GET /api/snowflake/get/anything").is(200).Body.String(), 10, 64)); id <= stored {
		t.Errorf("%d is not above %d", id, stored)
	}
}

func TestLeafsDecodeRouteAnswersInLeafsShape(t *testing.T) {
	const at = 1567733700834
	s := newServer(t, Config{})
	s.do(fmt.Sprint("GET /decodeSnowflakeId?snowflakeId=", leafID(at))).equals(
		`{"sequenceId":"3448","timestamp":"1567733700834(` + time.UnixMilli(at).Format(time.DateTime) + `.834)","workerId":"39"}` + "\n")
	s.do("GET /decodeSnowflakeId?snowflakeId=abc").is(200, `{"errorMsg":`)
	s.do("GET /decodeSnowflakeId").is(400)
}
