-- Each limiter is a function of a limit, its state or nil, and the time. It changes nothing in Redis, and returns
--   limited, remaining, retry, reset, wait, and the new state or nil. A new state is back to full after reset.

-- The throttle and the leaky bucket: the twin of algo/gcra.go.
-- The state is the amount {whole, num, den}: the time at which the debt is paid, or the queue has drained.
local function gcra(limit, state, now)
  local whole, num, den = 0, 0, 1
  if state and not less(state[1], now) then whole, num, den = sub(state[1], now), state[2], state[3] end
  local debt = num == 0 and whole or add(whole, 1)
  local rate
  rate, num, den = rateFor(limit, 'count', num, den)

  -- In ticks of 1/count microseconds, a token is period.
  local count, room = rate.count, rate.room
  local owed = toTicks(whole, num, den, count)
  local after, retry = owed, 0
  if limit.refund then
    after = sub(owed, rate.price)
  elseif limit.neverFits then
    retry = NONE
  else
    after = add(owed, rate.price)
    if less(room, after) then retry = divideUp(sub(after, room), count) end
    if limit.block then retry = max(retry, sub(debt, MAX_BLOCK)) end
  end
  if retry ~= 0 or limit.peek or after == owed then
    return retry ~= 0, divide(sub(room, owed), rate.period), retry == 0 and NONE or retry, debt, 0
  end

  whole, num, den = fromTicks(after, count, rate.scale, num, den)
  return false, divide(sub(room, after), rate.period), NONE, num == 0 and whole or add(whole, 1),
    limit.kind == 'leaky' and debt or 0, { add(now, whole), num, den }
end
