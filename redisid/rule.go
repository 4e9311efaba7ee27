package redisid

// This file is the argument that IDs from Redis are unique and rise. It holds the Lua
// scripts, each of which Redis runs with nothing else in between.
//
// A tag is one hash. It holds a range that was reserved in id_generator, and a count of
// the IDs in it that are used. An ID could repeat only if that count went back, or if a
// range were installed twice.
//
//  1. The count goes back when Redis restarts on old data, or promotes a replica. Both
//     change its replication ID. So a range is stored with the replication ID, and is
//     ignored under any other. It is also stored with the database's ID and epoch, so a
//     range from another database, or from before a failover, is ignored too.
//  2. A client that finds no usable range first leaves a claim in the hash, then reserves
//     a range, and then installs it only if that claim is still there. Every install
//     removes the claim, and so does any loss of the key. So a range is installed at most
//     once, even if the command is sent again. It was also reserved after every earlier
//     range had been installed, and so is above them.
//
// The fields of the hash:
//
//	origin      the replication ID, and the database's ID and epoch
//	base, last  the range: above base, up to last
//	size, used  how many IDs it has, and how many of them have been taken
//	claim       the claim, or ''
//	grown, at   the size of the latest reservation, and its time in Unix milliseconds
//
// Lua's numbers are floats, which cannot hold every int64. So the scripts treat IDs as
// text and count only offsets, and the client adds the offset to the base.

// prelude starts every script. Its arguments are:
//
//	ARGV[1]  the database's ID and epoch
//	ARGV[2]  how many IDs are wanted
//	ARGV[3]  the base of a range that the client has found to be stale, or ''
//
// take returns {base, last, offset, count}, or nil if no ID is left.
const prelude = `
local info = redis.pcall('INFO', 'replication')
local replid = type(info) == 'string' and string.match(info, 'master_replid:(%x+)')
if not replid then return redis.error_reply('NOREPLID ' .. (type(info) == 'table' and info.err or 'INFO does not show it')) end
if not string.find(info, 'role:master', 1, true) then return redis.error_reply('READONLY this server is a replica') end

local key, identity, wanted, staleBase = KEYS[1], replid .. '/' .. ARGV[1], tonumber(ARGV[2]), ARGV[3]
local storedIdentity, base, last, size, used, claim, reservedSize, reservedAt =
  unpack(redis.call('HMGET', key, 'origin', 'base', 'last', 'size', 'used', 'claim', 'grown', 'at'))
local usable = storedIdentity == identity and base and last and size and used and base ~= staleBase

local function take()
  local count = usable and math.min(wanted, size - used) or 0
  if count < 1 then return nil end
  return {base, last, redis.call('HINCRBY', key, 'used', count) - count, count}
end
`

// takeScript takes IDs. If there are none, it returns {} and writes nothing.
const takeScript = prelude + `
return take() or {}
`

// claimPrelude is the prelude of the two scripts that replace a range. A claim starts with
// the identity, so that one which has come back with old data does not count.
const claimPrelude = prelude + `
local claimPrefix = identity .. ' '
local hasClaim = claim and string.sub(claim, 1, #claimPrefix) == claimPrefix
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
`

// claimScript takes IDs if it can. Otherwise it returns {claim, size, age}: the claim to
// install under, and the size and the age in milliseconds of a reservation that was used
// up. Clients that ask at the same time share one claim, and the first to install wins.
//
// ARGV[4] is random text. The time is added to it, so that the same command makes another
// claim if it arrives a second time.
const claimScript = claimPrelude + `
local ids = take()
if ids then return ids end
if not hasClaim then
  claim = claimPrefix .. ARGV[4] .. time[1] .. '.' .. time[2]
  redis.call('HSET', key, 'claim', claim)
end
if not (usable and reservedSize and reservedAt) then return {claim, 0, 0} end
return {claim, tonumber(reservedSize), now - reservedAt}
`

// installScript installs a reserved segment if it may, and then takes IDs. A segment that
// starts right after the usable range needs no claim: it is next in order, and once it has
// been added it no longer starts there.
const installScript = claimPrelude + `
local myClaim, newBase, newLast, newSize = ARGV[4], ARGV[5], ARGV[6], ARGV[7]
if usable and last == newBase then
  size = size + newSize
elseif hasClaim and claim == myClaim then
  usable, base, size, used = true, newBase, newSize, 0
else
  return take() or {}
end
last = newLast
redis.call('HSET', key, 'origin', identity, 'base', base, 'last', last, 'size', size, 'used', used,
  'claim', '', 'grown', newSize, 'at', now)
return take() or {}
`
