-- A host's permits are a set of tokens, each scored by when it runs out. All times are Redis's own.
local clock = redis.call("time")
local now = clock[1] + clock[2] / 1e6
local PERMIT_SECONDS, WAITER_SECONDS = 5, 1

local function hold(permits, token)
    redis.call("zadd", permits, now + PERMIT_SECONDS, token)
    redis.call("expire", permits, PERMIT_SECONDS)
end

if ARGV[1] == "renew" then
    for at, permits in ipairs(KEYS) do hold(permits, ARGV[at + 1]) end
    return 0
end

-- "take": gives the seconds to wait for the rate, or -1 when no connection is free for this token.
local permits, waiting, last = KEYS[1], KEYS[2], KEYS[3]
local token, connections, gap = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
redis.call("zremrangebyscore", permits, "-inf", now)

-- First come, first served, or a node that frees a connection would always get it back.
local came = tonumber(string.match(redis.call("hget", waiting, token) or "", "^%S+")) or now
local ahead, waiters = 0, redis.call("hgetall", waiting)
for at = 1, #waiters, 2 do
    local since, asked = string.match(waiters[at + 1], "(%S+) (%S+)")
    if tonumber(asked) < now - WAITER_SECONDS then
        redis.call("hdel", waiting, waiters[at])
    elseif tonumber(since) < came then
        ahead = ahead + 1
    end
end
if redis.call("zcard", permits) + ahead >= connections then
    redis.call("hset", waiting, token, string.format("%.6f %.6f", came, now))
    redis.call("expire", waiting, 2 * WAITER_SECONDS)
    return "-1"
end

redis.call("hdel", waiting, token)
hold(permits, token)
local due = math.max(now, (tonumber(redis.call("get", last)) or 0) + gap)
redis.call("set", last, string.format("%.6f", due), "ex", math.ceil(due - now + gap) + 60)
return string.format("%.6f", due - now)
