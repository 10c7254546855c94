-- Returns a window's count with a charge added.
local function charged(used, cost)
  local after = add(used, cost)
  if type(after) == 'string' and less(MAX_INT, after) then error(TOO_MUCH_DEBT, 0) end
  return after
end

-- The window aligned to the Unix epoch: the twin of algo/window.go. The state is {its end, its count}.
local function fixedWindow(limit, state, now)
  local ends, used = now - now % limit.period + limit.period, 0
  if state and state[1] > now then ends, used = state[1], state[2] end
  local after, limited, retry = used, false, NONE
  if limit.refund then
    if not less(sub(now, ends - limit.period), limit.age) then after = sub(used, limit.cost) end
  elseif limit.neverFits then
    limited = true
  elseif not limit.force and less(limit.size - limit.cost, used) then
    limited, retry = true, ends - now
  elseif not limit.peek then
    after = charged(used, limit.cost)
  end
  return limited, sub(limit.size, after), retry, after == 0 and 0 or ends - now, 0, after ~= used and { ends, after } or nil
end
