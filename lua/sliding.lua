-- The sliding window: the twin of algo/sliding.go.
-- The state is {total, time, count, time, count, ...}, oldest slot first. A slot counts until period after its time.
-- A charge in the same hundredth of the period as the newest slot joins it, so there are at most 101.
local function slidingWindow(limit, state, now)
  state = state or { 0 }
  local period, total, first, last = limit.period, state[1], 2, #state - 1
  if last >= first and state[last] > now then now = state[last] end -- Redis's clock can step back
  while first <= last and (state[first] <= now - period or state[first + 1] == 0) do
    total, first = sub(total, state[first + 1]), first + 2
  end

  local limited, retry, log = false, NONE, nil
  if limit.refund then
    if less(limit.age, period) and first <= last and state[last] >= now - limit.age then
      log = { total, unpack(state, first) }
      local owed = limit.cost
      for at = 2, #log, 2 do
        if log[at] >= now - limit.age then
          local taken = min(log[at + 1], owed)
          log[at + 1], total, owed = sub(log[at + 1], taken), sub(total, taken), sub(owed, taken)
        end
      end
      for at = #log - 1, 2, -2 do
        if log[at + 1] ~= 0 then break end
        log[at], log[at + 1] = nil, nil
      end
    end
  elseif limit.neverFits then
    limited = true
  elseif not limit.force and less(limit.size - limit.cost, total) then
    local at, left = first, sub(total, state[first + 1])
    while less(limit.size - limit.cost, left) do
      at = at + 2
      left = sub(left, state[at + 1])
    end
    limited, retry = true, state[at] + period - now
  elseif not limit.peek then
    total = charged(total, limit.cost)
    log = { total, unpack(state, first) }
    local size = #log
    if size > 1 and log[size - 1] >= now - now % (floor(period / 100) + 1) then
      log[size - 1], log[size] = now, add(log[size], limit.cost)
    else
      log[size + 1], log[size + 2] = now, limit.cost
    end
  end

  if log then state, first, last, log[1] = log, 2, #log - 1, total end
  return limited, sub(limit.size, total), retry, first <= last and state[last] + period - now or 0, 0, log
end
