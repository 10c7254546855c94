-- Slots for requests in flight: the twin of algo/acquire.go.
--
-- The key is a sorted set whose scores are all 0, so it is ordered by its members' bytes. Numbers have fixed widths.
--   cl:a <holders> <their cost>          once, and first
--   e<expiry><holder><cost>              for each holder, in order of expiry
--   h<length><holder><expiry><cost>      for each holder, to find it by name

local EXPIRY_DIGITS, COST_DIGITS = 17, 13

local function padded(n, width)
  local digits = type(n) == 'string' and n or format('%.0f', n)
  return string.rep('0', width - #digits) .. digits
end

local function slotsHeader(holders, cost) return format('cl:a %.0f %.0f', holders, cost) end

local function holderPrefix(holder) return format('h%09d', #holder) .. holder end

local function slotMembers(holder, expiry, cost)
  expiry, cost = padded(expiry, EXPIRY_DIGITS), padded(cost, COST_DIGITS)
  return 'e' .. expiry .. holder .. cost, holderPrefix(holder) .. expiry .. cost
end

-- Returns the holder, expiry and cost of an "e" member.
local function readSlot(member)
  work = work + 1 + #member / BYTES_A_UNIT
  return slice(member, EXPIRY_DIGITS + 2, -COST_DIGITS - 1), fromDigits(slice(member, 2, EXPIRY_DIGITS + 1)), slice(member, -COST_DIGITS) + 0
end

-- Returns both members of each slot in a list of "e" members.
local function bothMembers(slots)
  local members = {}
  for i, member in ipairs(slots) do
    members[2 * i - 1], members[2 * i] = slotMembers(readSlot(member))
  end
  return members
end

-- Removes members, and records that holders with this cost are left.
local function dropSlots(key, members, header, holders, cost)
  if holders == 0 then
    call('UNLINK', key)
  else
    call('ZREM', key, header, unpack(members))
    call('ZADD', key, '0', slotsHeader(holders, cost))
  end
end

local function firstLive(now) return 'e' .. padded(now + 1, EXPIRY_DIGITS) end

-- Returns how many holders are live, their cost, the stored header, and the "e" members of expired slots. Those are left
-- for the next call that changes the key, since a WATCH would see them go, unless there are too many to pass over at
-- every call. With more to drop than one call may, and no leave to finish, it stops the call: the request is not
-- answered, and goes on from there when it is sent again.
local UNFINISHED = 'unfinished'
local function liveSlots(key, now, finish)
  while true do
    local header = call('ZRANGE', key, '0', '0')[1]
    if not header then return 0, 0, nil, {} end
    local holders, cost = string.match(header, '^cl:a (%d+) (%d+)$')
    if not holders then error(WRONG_TYPE, 0) end
    local expired = call('ZRANGEBYLEX', key, '[e', '(' .. firstLive(now), 'LIMIT', '0', SWEEP_STEP)
    holders, cost = holders - #expired, cost + 0
    for _, member in ipairs(expired) do
      cost, work = cost - slice(member, -COST_DIGITS), work + #member / BYTES_A_UNIT
    end
    if #expired <= MAX_EXPIRED_KEPT then return holders, cost, header, expired end
    dropSlots(key, bothMembers(expired), header, holders, cost)
    if work >= MAX_WORK and not finish then error(UNFINISHED, 0) end
  end
end

-- Returns the expiry and cost of a holder's live slot, and the latest expiry of the others. Each is 0 if there is none.
local function findSlot(key, holder, now)
  local expiry, cost, prefix = 0, 0, holderPrefix(holder)
  local own = call('ZRANGEBYLEX', key, '[' .. prefix, '(' .. prefix .. ':')[1] -- ":" follows the digits
  if own then expiry, cost = fromDigits(slice(own, #prefix + 1, -COST_DIGITS - 1)), slice(own, -COST_DIGITS) + 0 end
  if not less(now, expiry) then expiry, cost = 0, 0 end
  for _, member in ipairs(call('ZREVRANGEBYLEX', key, '(f', '[' .. firstLive(now), 'LIMIT', '0', '2')) do
    local other, last = readSlot(member)
    if other ~= holder then return expiry, cost, last end
  end
  return expiry, cost, 0
end

-- Returns when the others will have given up cost, or nil if that is too far to look.
local function freedAt(key, holder, cost, now)
  local seen = 0
  for _, member in ipairs(call('ZRANGEBYLEX', key, '[' .. firstLive(now), '(f', 'LIMIT', '0', math.min(cost, MAX_RETRY_SCAN) + 1)) do
    local other, expiry, held = readSlot(member)
    if other ~= holder then
      cost, seen = cost - held, seen + 1
      if cost <= 0 then return expiry end
      if seen == MAX_RETRY_SCAN then return nil end
    end
  end
end

-- Returns limited, remaining, retry, reset, and a function that takes the slot or nil. Its ttl starts after wait.
local function acquire(limit, key, holder, now, wait, finish)
  local holders, total, oldHeader, expired = liveSlots(key, now, finish)
  local ownExpiry, own, othersLast = 0, 0, 0
  if holders > 0 then ownExpiry, own, othersLast = findSlot(key, holder, now) end
  local others, othersCost = own > 0 and holders - 1 or holders, total - own
  work = work + 4

  local limited, retry = false, NONE
  if less(own, limit.cost) then -- else a renewal, which any limit admits
    if limit.neverFits then
      limited = true
    elseif othersCost + limit.cost > limit.size then
      limited, retry = true, sub(freedAt(key, holder, othersCost + limit.cost - limit.size, now) or othersLast, now)
    elseif others >= MAX_HOLDERS and not limit.peek then
      error(TOO_MANY_HOLDERS, 0)
    end
  end
  if limited or limit.peek then return limited, sub(limit.size, total), retry, sub(max(othersLast, ownExpiry), now) end

  local expiry = add(wait, now + limit.period)
  local reset = sub(max(othersLast, expiry), now)
  return false, sub(limit.size, othersCost + limit.cost), NONE, reset, function()
    local header = slotsHeader(others + 1, othersCost + limit.cost)
    local byExpiry, byName = slotMembers(holder, expiry, limit.cost)
    call('ZADD', key, '0', header, '0', byExpiry, '0', byName) -- first, since it is what a full Redis refuses
    if oldHeader and header ~= oldHeader then call('ZREM', key, oldHeader) end
    if #expired > 0 then call('ZREM', key, unpack(bothMembers(expired))) end
    if own > 0 and (own ~= limit.cost or ownExpiry ~= expiry) then call('ZREM', key, slotMembers(holder, ownExpiry, own)) end
    call('PEXPIRE', key, millis(reset))
  end
end

-- Frees a holder's slot, and returns whether it had one.
local function release(key, holder, now, finish)
  local holders, total, header, expired = liveSlots(key, now, finish)
  if holders == 0 then return false end
  local expiry, cost, othersLast = findSlot(key, holder, now)
  work = work + 4
  if cost == 0 then return false end
  expired[#expired + 1] = slotMembers(holder, expiry, cost)
  dropSlots(key, bothMembers(expired), header, holders - 1, total - cost)
  if holders > 1 then call('PEXPIRE', key, millis(sub(othersLast, now))) end
  return true
end
