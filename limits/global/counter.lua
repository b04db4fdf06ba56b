-- Does a node's ops on one counter. The arithmetic is that of limits/counter.go. Times are in microseconds.
--
-- KEYS[1]  a hash: used, at, shape, flow, the warmth, and a window's slots numbered from first to last; or, for a
--          concurrency limit, each node's places and when they lapse
-- KEYS[2]  the node's last call that changed the counter, with its reply, so that a call is safe to make again
-- ARGV     the call's number, the node, the places that it holds; then for each op: verb, count, most, within, stamp,
--          kind, capacity, refill, period, cell, warm-up, and four bounds of calendar periods
-- Returns  the flow in thousandths; then for each op: limit, used, wait, frees, empties, the number of portions, and
--          each portion's count, stamp and offset

local WINDOW, BUCKET, QUOTA, CONCURRENCY = 0, 1, 2, 3
local LOOK, TAKE, GIVE, FORCE, CREDIT, CLEAR = 0, 1, 2, 3, 4, 5
local SECOND, SLACK, LONGEST, COLD, PORTIONS = 1000000, 1e-9, 3e15, 3, 8
-- These are flowTime, receiptLife and placeLife in the Go code.
local FLOW_TIME, RECEIPT_LIFE, PLACE_LIFE = 3 * SECOND, 10 * SECOND, 8 * SECOND
local HEAD, PER_OP = 3, 15

local number, node = tonumber(ARGV[1]), ARGV[2]
local receipt = redis.call('GET', KEYS[2])
if receipt then
  local last, reply = cmsgpack.unpack(receipt)
  -- An earlier call can only come from a connection that the node has given up on.
  if number <= last then return reply end
end

local clock = redis.call('TIME')
local now = clock[1] * SECOND + clock[2]

-- Lua's own conversion keeps only 14 digits.
local function text(n) return string.format('%.17g', n) end
local function millis(time) return text(math.ceil(time / 1000) + 1) end

local stored = redis.call('HMGET', KEYS[1], 'used', 'at', 'first', 'last', 'shape', 'flow', 'level', 'passed', 'second')
local function field(index, default) return tonumber(stored[index]) or default end
local used, at, first, last, shape = field(1, 0), field(2, 0), field(3, 1), field(4, 0), stored[5]
local level, passed, second = field(7, 0), field(8, 0), field(9, 0)
-- After a failover the clock may be behind the stamp. Moving a stamp back would refill twice.
now = math.max(now, at)
local flow = field(6, 0) * math.exp((at - now) / FLOW_TIME)
local storedFirst, storedLast = first, last

-- Slots are read when needed, and written at the end.
local slots, written = {}, {}
local function slot(index)
  if not slots[index] then
    local date, count = string.match(redis.call('HGET', KEYS[1], index), '(%d+) (%d+)')
    slots[index] = { tonumber(date), tonumber(count) }
  end
  return slots[index][1], slots[index][2]
end
local function setSlot(index, date, count) slots[index], written[index] = { date, count }, true end

local others, lapsed = 0, {}
if tonumber(ARGV[HEAD + 6]) == CONCURRENCY then
  local all = redis.call('HGETALL', KEYS[1])
  for i = 1, #all, 2 do
    local count, ends = string.match(all[i + 1], '(%d+) (%d+)')
    if count and all[i] ~= '@' .. node then
      if tonumber(ends) > now then others = others + count else table.insert(lapsed, all[i]) end
    end
  end
  used = others + ARGV[3]
end

-- p is the policy of the op at hand.
local p

local function warm()
  if p.warmUp == 0 then
    level, passed, second = 0, 0, 0
    return 1
  end
  local rate = p.refill * SECOND
  local half = rate * p.warmUp / SECOND / 2
  local elapsed = math.floor(now / SECOND) - second
  if elapsed > 0 then
    if level > half or passed < 0.9 * math.floor(rate / COLD) then level = math.max(0, level - rate) end
    level, passed, second = math.max(0, math.min(level + passed, 2 * half) - rate * (elapsed - 1)), 0, second + elapsed
  end
  return 1 / (1 + (COLD - 1) * math.max(0, half - level) / half)
end

-- The node gives three periods by its own clock, and Redis's chooses among them. If the clocks are further apart, periods
-- are taken to go on at the same length, as minutes and hours do.
local function findPeriod(base)
  local index = base
  while index < base + 2 and tonumber(ARGV[index + 1]) <= now do index = index + 1 end
  local start = tonumber(ARGV[index])
  local length = ARGV[index + 1] - start
  p.start = start + math.floor((now - start) / length) * length
  p.ends = p.start + length
end

local function reckon(base)
  local function arg(offset) return tonumber(ARGV[base + offset]) end
  p = { kind = arg(0), capacity = arg(1), refill = arg(2), period = arg(3), cell = arg(4), warmUp = arg(5) }
  local edited = shape ~= ARGV[base] .. ' ' .. ARGV[base + 1]
  shape = ARGV[base] .. ' ' .. ARGV[base + 1]
  local part = warm()
  p.limit, p.rate = math.max(1, math.floor(p.capacity * part + SLACK)), p.refill * part
  if p.kind ~= WINDOW and first <= last then at, first = math.min(at, (slot(last))), last + 1 end
  if p.kind == BUCKET then
    if edited then used = math.min(used, p.capacity) end
    used = math.max(0, used - (now - at) * p.rate)
  elseif p.kind == WINDOW then
    used = math.max(0, math.ceil(used - SLACK))
    if first > last and used > 0 then
      last = last + 1
      setSlot(last, at, used)
    end
    while first <= last do
      local date, count = slot(first)
      if date + p.period > now then break end
      used, first = used - count, first + 1
    end
  elseif p.kind == QUOTA then
    findPeriod(base + 6)
    if at < p.start then used = 0 end
    used = math.ceil(used - SLACK)
  end
  at = now
end

local function isRate() return p.kind == WINDOW or p.kind == BUCKET end

local function wait(count)
  local excess = used + count - p.limit
  if excess <= SLACK then return 0 end
  if p.kind == BUCKET then return math.min(math.ceil((excess - math.min(SLACK, p.rate / 2)) / p.rate), LONGEST) end
  if p.kind == QUOTA then return p.ends - now end
  if p.kind == CONCURRENCY then return SECOND end
  for index = first, last do
    local date, held = slot(index)
    excess = excess - held
    if excess <= 0 then return date + p.period - now end
  end
  return LONGEST
end

local function waitAlone(cost) return wait(math.min(cost, p.limit)) end

local function charge(count, from)
  used = used + count
  if p.warmUp > 0 then passed = passed + count end
  if p.kind ~= WINDOW then return from end
  if first <= last then
    local date, held = slot(last)
    from = math.max(from, date)
    if math.floor(date / p.cell) == math.floor(from / p.cell) then
      setSlot(last, from, held + count)
      return from
    end
  end
  last = last + 1
  setSlot(last, from, count)
  return from
end

local function take(count, most, within)
  local taken = {}
  local function book(n, after)
    table.insert(taken, { n, charge(n, now + after), after })
    flow = flow + n
  end
  local after = waitAlone(count)
  if after > 0 and (after > within or not isRate()) then return taken end
  if after == 0 then
    local room = math.floor(p.limit - used + SLACK)
    if p.kind == QUOTA then room = math.floor(room / PORTIONS) end
    count = math.max(count, math.min(most, room))
  end
  book(count, after)
  local rest = most - count
  while rest > 0 and isRate() do
    count = math.min(rest, math.ceil(most / PORTIONS))
    after = wait(count)
    if after > within then break end
    book(count, after)
    rest = rest - count
  end
  return taken
end

local function takeOff(index, count)
  local date, held = slot(index)
  local taken = math.min(count, held)
  used = used - taken
  if taken < held then
    setSlot(index, date, held - taken)
  else
    for later = index + 1, last do setSlot(later - 1, slot(later)) end
    last = last - 1
  end
  return count - taken
end

local function give(count, stamp)
  if p.kind == QUOTA then
    if stamp >= p.start then used = used - count end
  elseif p.kind == WINDOW then
    local index = last + 1
    while index > first and slot(index - 1) >= stamp do index = index - 1 end
    if index <= last and stamp + p.period > now then takeOff(index, count) end
  elseif p.kind == BUCKET then
    used = math.max(0, used - count)
  end
end

local function credit(count)
  if p.kind ~= WINDOW then give(count, now) end
  while count > 0 and first <= last do count = takeOff(last, count) end
end

local function frees()
  if p.kind == QUOTA then return p.ends - now, p.ends - now end
  if p.kind == BUCKET then
    return math.min(math.ceil(math.min(used, 1) / p.rate), LONGEST), math.min(math.ceil(used / p.rate), LONGEST)
  end
  if first > last then return 0, 0 end
  return slot(first) + p.period - now, slot(last) + p.period - now
end

local reply, changed = { 0 }, false
for base = HEAD + 1, #ARGV, PER_OP do
  local verb, count = tonumber(ARGV[base]), tonumber(ARGV[base + 1])
  local taken = {}
  reckon(base + 5)
  if verb == TAKE then
    taken = take(count, tonumber(ARGV[base + 2]), tonumber(ARGV[base + 3]))
  elseif verb == GIVE then
    give(count, tonumber(ARGV[base + 4]))
    if p.kind ~= CONCURRENCY then flow = math.max(0, flow - count) end
  elseif verb == FORCE then
    taken = { { count, charge(count, now), 0 } }
  elseif verb == CREDIT then
    credit(count)
  elseif verb == CLEAR then
    used, first = 0, last + 1
  end
  changed = changed or #taken > 0 or verb > TAKE
  local soonest, latest = frees()
  for _, value in ipairs({ p.limit, math.ceil(used - SLACK), waitAlone(count), soonest, latest, #taken }) do table.insert(reply, value) end
  for _, portion in ipairs(taken) do
    for _, value in ipairs(portion) do table.insert(reply, value) end
  end
end
reply[1] = math.floor(flow * 1000)
if not changed then return reply end

local fields, unwanted = { 'at', text(now), 'flow', text(flow) }, lapsed
local function set(name, value)
  table.insert(fields, name)
  table.insert(fields, value)
end
-- A key lives until its counter is empty and cold, and a little longer for the sake of its flow.
local _, life = frees()
if p.kind == CONCURRENCY then
  life = PLACE_LIFE
  if used > others then set('@' .. node, text(used - others) .. ' ' .. text(now + life)) else table.insert(unwanted, '@' .. node) end
else
  set('used', text(used))
  set('first', first)
  set('last', last)
  set('shape', shape)
  if p.warmUp > 0 or stored[7] then
    life = math.min(life * (p.kind == BUCKET and COLD or 1), LONGEST) + p.warmUp + 2 * SECOND
    set('level', text(level))
    set('passed', text(passed))
    set('second', text(second))
  end
  for index = storedFirst, storedLast do
    if index < first or index > last then table.insert(unwanted, index) end
  end
  for index in pairs(written) do
    if index >= first and index <= last then set(index, text(slots[index][1]) .. ' ' .. text(slots[index][2])) end
  end
end
-- The first write is one that Redis refuses when it is out of memory, so that a call does all or nothing.
redis.call('SET', KEYS[2], cmsgpack.pack(number, reply), 'PX', millis(RECEIPT_LIFE))
redis.call('HSET', KEYS[1], unpack(fields))
for from = 1, #unwanted, 1000 do redis.call('HDEL', KEYS[1], unpack(unwanted, from, math.min(from + 999, #unwanted))) end
redis.call('PEXPIRE', KEYS[1], millis(math.max(life, RECEIPT_LIFE)))
return reply
