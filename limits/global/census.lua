-- Checks the format of a fleet's keys, and counts its nodes. It writes as a request does, so it also finds a Redis
-- that answers PING but is read-only or out of memory.
--
-- KEYS     the mark of the format; a hash with each node's demand and when that lapses
-- ARGV     this release's format, the node, and its requests a second, or -1 as it leaves
-- Returns  the format, and if it is this one, the number of nodes and their whole demand

local MARK_LIFE, NODE_LIFE = 24 * 60 * 60, 3

local format = redis.call('GET', KEYS[1]) or ARGV[1]
if format ~= ARGV[1] then return { format } end
redis.call('SET', KEYS[1], format, 'EX', MARK_LIFE)

local now = tonumber(redis.call('TIME')[1])
redis.call('HSET', KEYS[2], ARGV[2], ARGV[3] .. ' ' .. now + NODE_LIFE)
redis.call('EXPIRE', KEYS[2], NODE_LIFE + 1)
local all, nodes, demand = redis.call('HGETALL', KEYS[2]), 0, 0
for i = 1, #all, 2 do
  local own, ends = string.match(all[i + 1], '(%S+) (%d+)')
  if tonumber(own) < 0 or tonumber(ends) < now then
    redis.call('HDEL', KEYS[2], all[i])
  else
    nodes, demand = nodes + 1, demand + own
  end
end
return { format, tostring(nodes), tostring(demand) }
