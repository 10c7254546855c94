-- Exact arithmetic on whole numbers that are not negative.
--
-- Below 2^53 a number is a Lua number. From there up it is a string of decimal digits, a "wide" number. Lua's
-- operators read a wide number as a double of at least 2^53, so one comparison picks the quick path. Each value has one
-- form, so == is exact, and cmsgpack and Redis take both forms as they are.

local SAFE, LIMB = 2 ^ 53, 1e7
local floor, format, slice = math.floor, string.format, string.sub

-- Returns n in base 10^7, lowest limb first.
local function toLimbs(n)
  local limbs = {}
  if type(n) == 'string' then
    for last = #n, 1, -7 do
      limbs[#limbs + 1] = slice(n, last > 7 and last - 6 or 1, last) + 0
    end
  else
    while n > 0 do
      limbs[#limbs + 1], n = n % LIMB, floor(n / LIMB)
    end
  end
  return limbs
end

-- Carries and borrows between limbs, and returns their value.
local function fromLimbs(limbs)
  local carry, top = 0, 0
  while top < #limbs or carry > 0 do
    top = top + 1
    local sum = (limbs[top] or 0) + carry
    limbs[top] = sum % LIMB
    carry = (sum - limbs[top]) / LIMB
  end
  while limbs[top] == 0 do top = top - 1 end
  local near = 0
  for i = top, 1, -1 do near = near * LIMB + limbs[i] end
  if near < SAFE then return near end
  local digits = format('%d', limbs[top])
  for i = top - 1, 1, -1 do digits = format('%s%07d', digits, limbs[i]) end
  return digits
end

local function wideSum(a, b, sign)
  a, b = toLimbs(a), toLimbs(b)
  for i = 1, #b do a[i] = (a[i] or 0) + sign * b[i] end
  return fromLimbs(a)
end

local function less(a, b)
  local gap = a - b
  if gap ~= 0 then return gap < 0 end
  return a ~= b and (#a < #b or #a == #b and a < b) -- two wide numbers that round to the same double
end

local function min(a, b) return less(b, a) and b or a end

local function max(a, b) return less(a, b) and b or a end

local function add(a, b)
  local sum = a + b
  return sum < SAFE and sum or wideSum(a, b, 1)
end

-- Returns a - b, or 0 if b is larger.
local function sub(a, b)
  if a + b < SAFE then return a > b and a - b or 0 end
  return less(b, a) and wideSum(a, b, -1) or 0
end

local function mul(a, b)
  local product = a * b
  if product < SAFE then return product end
  a, b, product = toLimbs(a), toLimbs(b), {}
  for i = 1, #a do
    for j = 1, #b do product[i + j - 1] = (product[i + j - 1] or 0) + a[i] * b[j] end
  end
  return fromLimbs(product)
end

-- Returns a / d rounded down, and the remainder.
local function divide(a, d)
  if a + d < SAFE then
    local remainder = a % d
    return (a - remainder) / d, remainder
  end
  if less(a, d) then return 0, a end
  -- The guess is made a little too small, by more than doubles can err, and what it leaves is divided again.
  local guess = math.max(floor(a / d * (1 - 2 ^ -50)), 1)
  if guess >= SAFE then guess = format('%.0f', guess) end
  local quotient, remainder = divide(sub(a, mul(guess, d)), d)
  return add(guess, quotient), remainder
end

local function divideUp(a, d)
  local quotient, remainder = divide(a, d)
  return remainder == 0 and quotient or add(quotient, 1)
end

local function gcd(a, b)
  while b ~= 0 do
    local _, remainder = divide(a, b)
    a, b = b, remainder
  end
  return a
end

-- Reads decimal digits, which may start with zeros.
local function fromDigits(digits)
  local near = digits + 0
  return near < SAFE and near or string.match(digits, '^0*(.*)')
end
