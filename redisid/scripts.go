package redisid

// This file is the argument for uniqueness and order.
//
// A tag is one hash. It holds a range that was reserved in id_generator, and how
// much of it is used. The range is good only under the replication ID that it
// was installed under. Redis changes that at every restart and promotion, which
// is when it can have gone back to older data.
//
// A client that finds no good range leaves a claim, then reserves, then installs
// if the claim is still there. Every install removes the claim, and so does any
// loss of the key. So a range is installed at most once, even if the command is
// sent again, and it was reserved after every range before it.
//
// Lua's numbers are floats, so IDs pass through only as text. Redis counts the
// offset into the range, and the client adds it.

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
)

// prelude reads the hash. ARGV[1] names the database, ARGV[2] is the number of
// IDs wanted, and ARGV[3] is the base of a range that the client rejects.
const prelude = `
local info = redis.pcall('INFO', 'replication')
local replid = type(info) == 'string' and string.match(info, 'master_replid:(%x+)')
if not replid then return redis.error_reply('NOREPLID ' .. (type(info) == 'table' and info.err or 'INFO does not show it')) end
if not string.find(info, 'role:master', 1, true) then return redis.error_reply('READONLY this server is a replica') end

local key, here = KEYS[1], replid .. '/' .. ARGV[1]
local origin, base, last, size, used, claim, grown, at =
  unpack(redis.call('HMGET', key, 'origin', 'base', 'last', 'size', 'used', 'claim', 'grown', 'at'))
local good = origin == here and base and last and size and used and base ~= ARGV[3]

local function take()
  local n = good and math.min(tonumber(ARGV[2]), size - used) or 0
  if n < 1 then return nil end
  return {base, last, redis.call('HINCRBY', key, 'used', n) - n, n}
end
`

// drawScript takes IDs, and writes nothing if there are none.
const drawScript = prelude + `
return take() or {}
`

// claimScript takes IDs, or else returns the claim to install under, and the size
// and age in milliseconds of a segment that was used up. ARGV[4] is random; the
// time keeps a resent command from making the same claim twice.
const claimScript = prelude + `
local ids = take()
if ids then return ids end
local now = redis.call('TIME')
if not claim or string.sub(claim, 1, #here + 1) ~= here .. ' ' then
  claim = here .. ' ' .. ARGV[4] .. now[1] .. '.' .. now[2]
  redis.call('HSET', key, 'claim', claim)
end
if not (good and grown and at) then return {claim, 0, 0} end
return {claim, tonumber(grown), now[1] * 1000 + math.floor(now[2] / 1000) - at}
`

// installScript installs a segment and takes IDs. ARGV[4] is the claim, and the
// segment is the ARGV[7] IDs above ARGV[5], up to ARGV[6]. One that continues a
// good range needs no claim: it is next in order, and cannot continue it twice.
const installScript = prelude + `
if good and last == ARGV[5] then
  size = size + ARGV[7]
elseif claim == ARGV[4] and string.sub(claim, 1, #here + 1) == here .. ' ' then
  good, base, size, used = true, ARGV[5], ARGV[7], 0
else
  return take() or {}
end
last = ARGV[6]
local now = redis.call('TIME')
redis.call('HSET', key, 'origin', here, 'base', base, 'last', last, 'size', size, 'used', used,
  'claim', '', 'grown', ARGV[7], 'at', now[1] * 1000 + math.floor(now[2] / 1000))
return take() or {}
`

// A reply is what any of the scripts returns.
type reply struct {
	// The IDs taken: n of them, from first. n may be 0.
	first, n int64
	// Their range: above base, up to last.
	base, last int64

	claim        string
	grown, ageMS int64
}

func (d *Dispenser) run(ctx context.Context, script *redis.Script, key string, args ...any) (reply, error) {
	values, err := script.Run(ctx, d.client, []string{key}, args...).Slice()
	if err != nil {
		return reply{}, explain(err, key)
	}
	r, ok := parse(values)
	if !ok {
		return reply{}, fmt.Errorf("%w: the Redis key %q holds values that Allot did not write; delete it, which leaves only a gap", allot.ErrUnsafe, key)
	}
	return r, nil
}

func parse(values []any) (r reply, ok bool) {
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
	case 0:
	case 3:
		r.claim, ok = values[0].(string)
		r.grown, r.ageMS = number(1), number(2)
	case 4:
		offset := number(2)
		r.base, r.last, r.n = number(0), number(1), number(3)
		r.first = r.base + offset + 1
		ok = ok && r.base >= 0 && r.last > r.base && offset >= 0 && r.n > 0 && r.n <= r.last-r.base-offset
	default:
		ok = false
	}
	return r, ok
}

// explain gives an error of Redis its kind and its remedy.
func explain(err error, key string) error {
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
