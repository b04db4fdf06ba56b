-- Charges a request to every counter or to none, or refunds it. The arithmetic is that of limits/counter.go.
--
-- KEYS     a hash for each counter: used, at, and a window's slots numbered from first to last
-- ARGV[1]  0 to charge, the time of a charge to refund, or -1 only to bring the counters up to date
-- ARGV[2…] for each key: capacity, refill, span, cell
-- Returns  1 if charged, the time, then for each key its use and its wait. Times are in microseconds.

local slack = 1e-9
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]

-- Lua's own conversion keeps only 14 digits.
local function text(number)
  return string.format('%.17g', number)
end

local function slot(c, index)
  local at, count = string.match(redis.call('HGET', c.key, index), '(%d+) (%d+)')
  return tonumber(at), tonumber(count)
end

local function setSlot(c, index, at, count)
  redis.call('HSET', c.key, index, text(at) .. ' ' .. text(count))
end

local function load(index)
  local base = 4 * index - 2
  local stored = redis.call('HMGET', KEYS[index], 'used', 'at', 'first', 'last')
  return {
    key = KEYS[index],
    capacity = tonumber(ARGV[base]), refill = tonumber(ARGV[base + 1]),
    span = tonumber(ARGV[base + 2]), cell = tonumber(ARGV[base + 3]),
    used = tonumber(stored[1]) or 0, at = tonumber(stored[2]) or 0,
    first = tonumber(stored[3]) or 1, last = tonumber(stored[4]) or 0,
  }
end

local function advance(c)
  if c.span == 0 then
    if c.first <= c.last then
      redis.call('DEL', c.key)
      c.first, c.last = 1, 0
    end
    c.used = math.max(0, math.min(c.used, c.capacity) - (now - c.at) * c.refill)
  else
    if c.first > c.last and c.used > 0 then
      c.used, c.last = math.ceil(c.used), c.last + 1
      setSlot(c, c.last, c.at, c.used)
    end
    while c.first <= c.last do
      local at, count = slot(c, c.first)
      if at + c.span > now then break end
      redis.call('HDEL', c.key, c.first)
      c.used, c.first = c.used - count, c.first + 1
    end
  end
  c.at = now
end

local function wait(c)
  local excess = c.used + 1 - c.capacity
  if excess <= slack then return 0 end
  if c.span == 0 then return math.ceil(excess / c.refill) end
  for index = c.first, c.last do
    local at, count = slot(c, index)
    excess = excess - count
    if excess <= 0 then return at + c.span - now end
  end
end

local function charge(c)
  c.used = c.used + 1
  if c.span == 0 then return end
  if c.first <= c.last then
    local at, count = slot(c, c.last)
    if math.floor(at / c.cell) == math.floor(now / c.cell) then
      return setSlot(c, c.last, now, count + 1)
    end
  end
  c.last = c.last + 1
  setSlot(c, c.last, now, 1)
end

local function refund(c, chargedAt)
  if c.span == 0 then
    c.used = math.max(0, c.used - 1)
    return
  end
  local index = c.last + 1
  while index > c.first and slot(c, index - 1) >= chargedAt do index = index - 1 end
  if index > c.last or chargedAt + c.span <= now then return end
  local at, count = slot(c, index)
  c.used = c.used - 1
  if count > 1 then return setSlot(c, index, at, count - 1) end
  for later = index + 1, c.last do setSlot(c, later - 1, slot(c, later)) end
  redis.call('HDEL', c.key, c.last)
  c.last = c.last - 1
end

-- A key lives only until its counter is empty, and gets its expiry in the same step as its count.
local function save(c)
  if c.used == 0 then return redis.call('DEL', c.key) end
  local life
  if c.span == 0 then life = math.min(c.used / c.refill, 3e15) else life = slot(c, c.last) + c.span - now end
  redis.call('HSET', c.key, 'used', text(c.used), 'at', text(now), 'first', c.first, 'last', c.last)
  redis.call('PEXPIRE', c.key, text(math.ceil(life / 1000) + 1))
end

local counters = {}
for index = 1, #KEYS do
  counters[index] = load(index)
  -- After a failover the clock may be behind the stamp. Moving a stamp back would refill twice.
  now = math.max(now, counters[index].at)
end

local chargedAt = tonumber(ARGV[1])
local room = chargedAt == 0
for _, c in ipairs(counters) do
  advance(c)
  room = room and wait(c) == 0
end

local reply = { room and 1 or 0, now }
for _, c in ipairs(counters) do
  if room then charge(c) elseif chargedAt > 0 then refund(c, chargedAt) end
  save(c)
  table.insert(reply, math.ceil(c.used - slack))
  table.insert(reply, wait(c))
end
return reply
