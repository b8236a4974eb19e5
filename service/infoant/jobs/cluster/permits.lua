-- Changes one process's entry in a host's record, and may reserve its next turns.
-- An entry ends unless it is renewed, so a dead process keeps no permit. Times are Redis's own.
local clock = redis.call("time")
local now = clock[1] + clock[2] / 1e6
local ENTRY_SECONDS = 5

local process, own = ARGV[1], cjson.decode(ARGV[2])
local connections, gap, turns = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local host = cjson.decode(redis.call("get", KEYS[1]) or '{"last": "0", "entries": {}}')

local others, free = {}, connections
for name, entry in pairs(host.entries) do
    if name ~= process and entry.ends_at > now then
        others[name] = entry
        free = free - entry.held
    end
end
local reply = {others = cjson.encode(others), wait = 0}

own.held = math.max(own.in_use, math.min(own.share, free))
own.ends_at = now + ENTRY_SECONDS
if own.held > 0 or own.wanted > 0 then others[process] = own end
host.entries = others

if gap > 0 and math.min(own.held, own.share) > own.in_use then
    local due = math.max(now, tonumber(host.last) + gap)
    -- It is kept as text, since cjson keeps only 14 digits.
    host.last = string.format("%.6f", due + (turns - 1) * gap)
    reply.wait = due - now
end
redis.call("set", KEYS[1], cjson.encode(host), "ex", math.ceil(reply.wait + gap) + 60)
return {own.held, string.format("%.6f", reply.wait), reply.others}
