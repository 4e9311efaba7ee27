package redisid

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
)

// A reply is what any of the scripts returns.
type reply struct {
	// The IDs that were taken, if count is not 0, and the range that they came from.
	first, count         int64
	rangeBase, rangeLast int64

	// What claimScript returns if it took no IDs.
	claim        string
	previousSize int64
	previousAge  time.Duration
}

func (d *Dispenser) run(ctx context.Context, script *redis.Script, key string, args ...any) (reply, error) {
	values, err := script.Run(ctx, d.client, []string{key}, args...).Slice()
	if err != nil {
		return reply{}, addRemedy(err, key)
	}
	r, ok := parseReply(values)
	if !ok {
		return reply{}, fmt.Errorf("%w: the Redis key %q holds values that Allot did not write; delete it, which leaves only a gap", allot.ErrUnsafe, key)
	}
	return r, nil
}

// parseReply reports false for values that the scripts cannot have made from a sound hash.
func parseReply(values []any) (r reply, ok bool) {
	ok = true
	number := func(i int) int64 {
		if n, is := values[i].(int64); is {
			return n
		}
		text, _ := values[i].(string)
		n, err := strconv.ParseInt(text, 10, 64)
		ok = ok && err == nil
		return n
	}
	switch len(values) {
	case 0: // no IDs
	case 3: // a claim
		r.claim, ok = values[0].(string)
		r.previousSize, r.previousAge = number(1), time.Duration(number(2))*time.Millisecond
	case 4: // IDs
		offset := number(2)
		r.rangeBase, r.rangeLast, r.count = number(0), number(1), number(3)
		r.first = r.rangeBase + offset + 1
		ok = ok && r.rangeBase >= 0 && r.rangeLast > r.rangeBase && offset >= 0 && r.count > 0 && r.count <= r.rangeLast-r.rangeBase-offset
	default:
		ok = false
	}
	return r, ok
}

// addRemedy wraps an error from Redis in an error of package allot, and says what to do.
func addRemedy(err error, key string) error {
	has := func(s string) bool { return strings.Contains(err.Error(), s) }
	deniedByACL := has("NOPERM") || has("The user executing the script") || has("ACL failure")
	switch {
	case has("NOREPLID") && deniedByACL:
		return fmt.Errorf("%w: a script cannot read master_replid from INFO on this Redis, so a restart or failover would go unseen; allow the command with ACL SETUSER name +info", allot.ErrUnsafe)
	case has("NOREPLID"):
		return fmt.Errorf("%w: this server does not let a script read master_replid from INFO, so a restart or failover would go unseen. "+
			"Redis Cloud and Redis Enterprise forbid it whatever the ACL; use ordered IDs, or another Redis (%w)", allot.ErrUnsafe, err)
	case has("WRONGTYPE"):
		return fmt.Errorf("%w: the Redis key %q is in use for something else; choose another prefix (%w)", allot.ErrInvalid, key, err)
	case has("NOAUTH"), has("WRONGPASS"):
		return fmt.Errorf("%w: Redis refused the login; check the user and the password (%w)", allot.ErrInvalid, err)
	case deniedByACL:
		return fmt.Errorf("%w: the Redis user needs +eval +evalsha +info +time +hmget +hset +hincrby on the key %q (%w)", allot.ErrInvalid, key, err)
	}
	return fmt.Errorf("%w: Redis: %w", allot.ErrUnavailable, err)
}
