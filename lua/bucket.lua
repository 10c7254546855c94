-- The token bucket: the twin of algo/bucket.go.
-- The state is {fullAt, chargedAt, reservedUntil, whole, num, den}, ending in the tokens missing at chargedAt.
local function bucket(limit, state, now)
  local fullAt, chargedAt, reservedUntil, whole, num, den = now, now, 0, 0, 0, 1
  if state and less(now, state[1]) then
    fullAt, chargedAt, reservedUntil, whole, num, den = unpack(state)
    now = max(now, chargedAt) -- Redis's clock can step back, and no time may refill twice
  end
  local rate
  rate, num, den = rateFor(limit, 'period', num, den)

  -- In ticks of 1/period tokens, a microsecond refills count.
  local count, period, room = rate.count, rate.period, rate.room
  local spent = sub(toTicks(whole, num, den, period), mul(sub(now, chargedAt), count))
  if spent == 0 then num = 0 end
  local untilFull = sub(fullAt, now)
  local after, limited, retry, wait, changes = spent, false, NONE, 0, not limit.peek
  if limit.refund then
    -- Tokens given back under a waiting reservation would go to two callers.
    after, changes = sub(spent, rate.price), untilFull ~= 0 and not less(now, reservedUntil)
  elseif limit.neverFits then
    limited = true
  else
    after = add(spent, rate.price)
    if not limit.force and less(room, after) then
      local patience = limit.block and min(limit.maxwait, MAX_BLOCK) or limit.maxwait
      wait = divideUp(sub(after, room), count)
      if less(patience, wait) then limited, retry = true, min(sub(wait, patience), untilFull) end
    end
  end
  if limited or not changes then
    return limited, divide(sub(room, spent), period), retry, min(divideUp(spent, count), untilFull), 0
  end

  local refill = divideUp(after, count)
  if limit.refund then
    refill = min(refill, untilFull)
  elseif limit.force and less(MAX_REFILL, refill) or after / period >= SAFE and less(mul(MAX_INT, period), after) then
    error(TOO_MUCH_DEBT, 0)
  end
  if wait ~= 0 then reservedUntil = max(reservedUntil, add(now, wait)) end
  return false, divide(sub(room, after), period), NONE, refill, wait,
    { add(now, refill), now, reservedUntil, fromTicks(after, period, rate.scale, num, den) }
end
