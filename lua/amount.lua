-- An amount is whole + num/den: a debt in microseconds, or tokens spent. A call works in ticks of 1/unit, for a unit
-- of its own that makes its costs and thresholds whole. These are the twins of the functions in algo/exact.go.

-- A rate is a limit's count and period, both divided by scale, with its size (room) and cost (price) in ticks.
local function newRate(limit, scale)
  local count, period = divide(limit.count, scale), divide(limit.period, scale)
  return { scale = scale, count = count, period = period, room = mul(limit.size, period), price = mul(limit.cost, period) }
end

-- Returns the rate to work at, and the fraction in its terms. Large round limits stay below 2^53 in lowest terms, which
-- give the same results whenever the fraction lies on their coarser ticks.
local function rateFor(limit, unit, num, den)
  local lowest = limit.lowest
  if lowest then
    if num == 0 or den == limit[unit] then
      local coarse, rest = divide(num, lowest.scale)
      if rest == 0 then
        if type(lowest.room) == 'string' then work = work + WIDE_WORK end
        return lowest, coarse, lowest[unit]
      end
    end
    work = work + WIDE_WORK
  end
  return limit.rate, num, den
end

-- Returns the amount in ticks, rounded up.
local function toTicks(whole, num, den, unit)
  if num == 0 then return mul(whole, unit) end
  return add(mul(whole, unit), den == unit and num or divideUp(mul(num, unit), den))
end

-- Returns ticks as an amount, less what toTicks added by rounding the fraction oldNum/oldDen.
local function fromTicks(ticks, unit, scale, oldNum, oldDen)
  local whole, num = divide(ticks, unit)
  if oldNum ~= 0 and oldDen ~= unit and ticks ~= 0 then
    work = work + WIDE_WORK
    local common = gcd(oldDen, unit)
    local finer = divide(oldDen, common)
    if not less(divide(MAX_GRID, unit), finer) then -- so all below is at most MAX_GRID
      local past, grid = oldNum * (unit / common) % finer, finer * unit
      if past ~= 0 then
        num = num * finer - (finer - past)
        if num < 0 then return sub(whole, 1), num + grid, grid end
        return whole, num, grid
      end
    end
  end
  if scale == 1 then return whole, num, unit end
  return whole, mul(num, scale), mul(unit, scale)
end
