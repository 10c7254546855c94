-- A request is a line of words, such as "throttle size=16 count=30 period=60000000". It is read into a list of limits,
-- with the function that runs it and the number of keys and holders that it takes.

local function releaseSlot(request, keyAt, argAt, now)
  return release(KEYS[keyAt], ARGV[argAt + 1], now, request.finish), 0, 0, 0, 0, 0, 0
end

local function resetCaller(_, keyAt)
  return load(KEYS[keyAt], POLICY_TAG) ~= nil and call('DEL', KEYS[keyAt]) == 1, 0, 0, 0, 0, 0, 0
end

local KINDS = { throttle = gcra, leaky = gcra, bucket = bucket, window = fixedWindow, acquire = acquire, sample = true }
local VERBS = { policy = decidePolicy, release = releaseSlot, reset = resetCaller }
local FLAGS = { sliding = true, peek = true, force = true, block = true, skip = true, refuses = true }
local MOST = {
  size = MAX_SIZE, count = MAX_COUNT, period = MAX_PERIOD, maxwait = MAX_PERIOD, age = MAX_REFILL, own = MAX_INT,
  cost = '9223372036854775808',
}

-- Works out what every use of a limit needs. It returns what is wrong with the limit, if anything.
local function prepare(limit, inPolicy)
  local kind = limit.kind
  if kind == 'sample' then
    limit.size = NONE
    return nil
  end
  if not limit.size or limit.period == 0 then return kind .. ' needs a size and a period' end
  local settles = kind == 'window' or kind == 'bucket'
  if limit.force and not settles or limit.refund and not settles and kind ~= 'throttle' then return kind .. ' takes no force or refund' end
  if limit.cost == 0 and kind ~= 'throttle' then limit.cost, limit.peek, limit.refund = 1, true, false end
  if inPolicy and (kind == 'acquire' or kind == 'throttle') then return kind .. ' has no place in a policy' end

  limit.neverFits = not limit.refund and not limit.force and (limit.size == 0 or less(limit.size, limit.cost))
  limit.decide = kind == 'window' and limit.sliding and slidingWindow or KINDS[kind]
  limit.onKey, limit.tag = kind == 'window' and windowKey or limit.decide, '\164cl:' .. slice(kind, 1, 1)
  if inPolicy or kind == 'window' then
    limit.id = slice(kind, 1, 1) .. encode(limit.sliding or false, limit.period, limit.own)
  end
  if kind ~= 'window' and kind ~= 'acquire' then
    if limit.count == 0 or limit.size * limit.period / limit.count > MAX_REFILL * 1.001 then
      return kind .. ' needs a count that refills it within 1000 years'
    end
    limit.rate = newRate(limit, 1)
    if (limit.size + limit.cost) * limit.period + limit.count > SAFE / 4 then limit.lowest = newRate(limit, gcd(limit.count, limit.period)) end
  end
end

-- Returns the request, or nil and what is wrong with it.
local function parse(line)
  local request, limit = { keys = 0, holders = 0 }, nil
  for word, sign, digits in string.gmatch(line, '([^ =]+)=?(%-?)([^ ]*)') do
    work = work + 0.25
    if limit and MOST[word] then
      local value = string.find(digits, '^%d+$') and #digits < 20 and fromDigits(digits)
      if not value or less(MOST[word], value) or sign ~= '' and word ~= 'cost' then return nil, word .. ' is out of range' end
      limit[word] = value
      if word == 'cost' then limit.refund = sign ~= '' end
    elseif sign ~= '' or digits ~= '' then
      return nil, 'unexpected value of ' .. word
    elseif KINDS[word] then
      limit = { kind = word, count = 0, period = 0, cost = 1, maxwait = 0, age = 0, own = 0 }
      request[#request + 1] = limit
      if word ~= 'sample' then request.keys = request.keys + 1 end
      if word == 'acquire' then request.holders = request.holders + 1 end
    elseif limit and FLAGS[word] then
      limit[word] = true
    elseif VERBS[word] and not limit and not request.run then
      request.run = VERBS[word]
    elseif word == 'finish' then
      request.finish = true
    else
      return nil, 'unexpected word ' .. word
    end
  end

  local inPolicy = request.run == decidePolicy
  if #request > MAX_LIMITS or (#request > 0) ~= (inPolicy or not request.run) then return nil, 'wrong number of limits' end
  for i = 1, #request do
    local fault = prepare(request[i], inPolicy)
    if fault then return nil, fault end
  end
  if request.run then
    request.keys, request.holders = 1, request.run == releaseSlot and 1 or 0
  elseif #request == 1 and request.keys == 1 and request.holders == 0 then
    request.run = prepareQuick(request[1]) and quickCharge or decideOne
  else
    request.run = decideAll
  end
  return request
end
