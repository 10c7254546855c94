-- The commonest request, a plain charge to one throttle or leaky bucket, with no tables and no wide numbers.
-- It gives the same verdicts and states as gcra, and leaves anything unusual to it.

-- A state in MessagePack of fixed widths, which struct reads and writes faster than cmsgpack: the tag, an array of
-- three, a 64-bit integer and two of 32 bits.
local FIXED_LAYOUT, FIXED_LENGTH, FIXED_START, UINT32 = '>c7I8BI4BI4', 25, '\147\207', 206
local packStruct, unpackStruct = struct.pack, struct.unpack

-- Reports whether quickCharge can run a limit, and prepares it to.
local function prepareQuick(limit)
  if limit.decide ~= gcra or limit.refund or limit.peek or limit.block or limit.neverFits or limit.cost == 0 then return false end
  limit.quick, limit.start = limit.lowest or limit.rate, limit.tag .. FIXED_START
  -- What is owed and a price are then each below SAFE / 2, so their sum is exact.
  return limit.quick.room + 0 < SAFE / 2 and limit.count + 0 < 2 ^ 32
end

local function quickCharge(request, keyAt, argAt, now)
  local limit, key = request[1], KEYS[keyAt]
  local rate = limit.quick
  local count, period, room, scale = rate.count, rate.period, rate.room, rate.scale
  local value, owed = call('GET', key), 0
  if value then
    local start, whole, numMark, num, denMark, den
    if #value == FIXED_LENGTH then start, whole, numMark, num, denMark, den = unpackStruct(FIXED_LAYOUT, value) end
    if start ~= limit.start or numMark ~= UINT32 or denMark ~= UINT32 then whole, num, den = unpack(readState(value, limit.tag)) end
    if whole - now >= 0 then
      owed = (whole - now) * count + num / scale
      if num ~= 0 and (den ~= limit.count or num % scale ~= 0) then owed = SAFE end
    end
  end
  if now + owed >= SAFE / 2 then return decideOne(request, keyAt, argAt, now) end

  -- x + (-x) % d is x rounded up to a multiple of d.
  local after, debt = owed + rate.price, (owed + -owed % count) / count
  if after > room then
    local left, over = owed < room and room - owed or 0, after - room
    return true, limit.size, (left - left % period) / period, (over + -over % count) / count, debt, 0, 1
  end
  local left, num, reset = room - after, after % count, (after + -after % count) / count
  call('SET', key, packStruct(FIXED_LAYOUT, limit.start, now + (after - num) / count, UINT32, num * scale, UINT32, limit.count),
    'PX', format('%d', (reset + -reset % 1000) / 1000))
  return false, limit.size, (left - left % period) / period, NONE, reset, limit.kind == 'leaky' and debt or 0, 1
end
