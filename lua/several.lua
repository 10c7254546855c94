-- Requests with several limits, which charge all or none: the twin of algo/several.go.
-- They return limited, limit, remaining, retry, reset, wait and the deciding limit's position.

local POLICY_TAG = '\164cl:p'

local function newTally() return { class = 0, wait = 0, limited = false, NONE, NONE, NONE, NONE, position = 1 } end

-- Keeps the deciding verdict: that of the highest class, then the highest score, then the first position.
local function tallyAdd(tally, position, limit, limited, remaining, retry, reset, wait)
  local class, score = 2, -remaining
  if limit.kind == 'sample' then
    class, score = limited and 3 or 1, 0
  elseif limited then
    class, score = 4, retry == NONE and math.huge or divideUp(retry, 1000)
  end
  tally.wait, work = max(tally.wait, wait), work + 1
  if class > tally.class or class == tally.class and (score > tally.score or score == tally.score and position < tally.position) then
    tally.class, tally.score, tally.position, tally.limited = class, score, position, limited
    tally[1], tally[2], tally[3], tally[4] = limit.size, remaining, retry, reset
  end
end

local function tallySample(tally, position, limit)
  tallyAdd(tally, position, limit, limit.refuses or false, NONE, NONE, NONE, 0)
end

local function tallyResult(tally)
  return tally.limited, tally[1], tally[2], tally[3], tally[4], tally.limited and 0 or tally.wait, tally.position
end

-- Decides a lone limit, which needs no tally.
local function decideOne(request, keyAt, _, now)
  local limit, key = request[1], KEYS[keyAt]
  local limited, remaining, retry, reset, wait, state, ttl = limit.onKey(limit, load(key, limit.tag), now)
  if state then save(key, limit.tag, state, ttl or reset) end
  return limited, limit.size, remaining, retry, reset, wait, 1
end

-- Decides limits that have a key each.
local function decideAll(request, keyAt, argAt, now)
  local tally, writes, slots, named = newTally(), {}, {}, {}
  for position, limit in ipairs(request) do
    if limit.kind == 'sample' then
      tallySample(tally, position, limit)
    else
      local key = KEYS[keyAt]
      if named[key] then error('ERR a key is named twice in one request', 0) end
      named[key], keyAt = true, keyAt + 1
      if limit.kind == 'acquire' then
        argAt = argAt + 1
        slots[#slots + 1] = { position, key, ARGV[argAt] }
      else
        local limited, remaining, retry, reset, wait, state, ttl = limit.onKey(limit, load(key, limit.tag), now)
        tallyAdd(tally, position, limit, limited, remaining, retry, reset, wait)
        if state then writes[#writes + 1] = function() save(key, limit.tag, state, ttl or reset) end end
      end
    end
  end
  for _, slot in ipairs(slots) do -- last, since a slot's ttl starts when the wait ends
    local position, key, holder = unpack(slot)
    local limited, remaining, retry, reset, write = acquire(request[position], key, holder, now, tally.wait, request.finish)
    tallyAdd(tally, position, request[position], limited, remaining, retry, reset, 0)
    writes[#writes + 1] = write
  end
  if not tally.limited then
    for _, write in ipairs(writes) do write() end
  end
  return tallyResult(tally)
end

-- Returns the one bucket of a kind that the policy no longer has, provided that it has just one new one.
local function inheritance(request, kind, old)
  local ids, unmatchedNew, unmatchedOld, heirloom = {}, 0, 0, nil
  for _, limit in ipairs(request) do
    if limit.kind == kind then ids[limit.id], unmatchedNew = true, unmatchedNew + 1 end
  end
  for _, section in ipairs(old) do
    if ids[section[1]] then
      unmatchedNew = unmatchedNew - 1
    elseif slice(section[1], 1, 1) == slice(kind, 1, 1) then
      unmatchedOld, heirloom = unmatchedOld + 1, section
    end
  end
  return unmatchedOld == 1 and unmatchedNew == 1 and heirloom or nil
end

-- Decides limits that share one key. Its new state has a section for each limit of the policy as it is now.
local function decidePolicy(request, keyAt, _, now)
  local old = load(KEYS[keyAt], POLICY_TAG) or {}
  local tally, sections, ttl, changed = newTally(), {}, 0, false
  for position, limit in ipairs(request) do
    if limit.kind ~= 'sample' then
      local section = findSection(old, limit.id) or limit.kind ~= 'window' and inheritance(request, limit.kind, old)
      local expiry, state = section and section[2] or 0, section and section[3] or nil
      if not limit.skip then
        local limited, remaining, retry, reset, wait, newState = limit.decide(limit, state, now)
        tallyAdd(tally, position, limit, limited, remaining, retry, reset, wait)
        if newState then expiry, state, changed = add(now, reset), newState, true end
      end
      ttl = addSection(sections, ttl, limit.id, expiry, state, now)
    elseif not limit.skip then
      tallySample(tally, position, limit)
    end
  end
  if changed and not tally.limited then save(KEYS[keyAt], POLICY_TAG, sections, ttl) end
  return tallyResult(tally)
end
