-- A window's key and a policy's key hold a list of sections, one a limit: the twin of algo/section.go.
-- A section is {id, expiry, state}. The id is made of the kind, mode, period and own cost. A full limit has no state.

local function findSection(sections, id)
  for i = 1, #sections do
    if sections[i][1] == id then return sections[i] end
  end
end

-- Adds a section to a list, and returns the time until the list is full, given that time without it.
local function addSection(sections, ttl, id, expiry, state, now)
  if less(now, expiry) then
    sections[#sections + 1] = { id, expiry, state }
    return max(ttl, sub(expiry, now))
  end
  -- A full bucket stays listed, since it counts when an edit leaves buckets unmatched.
  if slice(id, 1, 1) ~= 'w' then sections[#sections + 1] = { id, 0 } end
  return ttl
end

-- Decides a window on a key of its own, which counts each period and mode in use. It also returns the key's ttl.
local function windowKey(limit, old, now)
  old = old or {}
  local own = findSection(old, limit.id)
  local limited, remaining, retry, reset, _, state = limit.decide(limit, own and own[3], now)
  if not state then return limited, remaining, retry, reset, 0 end
  local sections, ttl = {}, 0
  for _, section in ipairs(old) do
    if section ~= own then ttl = addSection(sections, ttl, section[1], section[2], section[3], now) end
  end
  if not own and #sections >= MAX_WINDOWS then error(TOO_MANY_WINDOWS, 0) end
  return limited, remaining, retry, reset, 0, sections, addSection(sections, ttl, limit.id, now + reset, state, now)
end
