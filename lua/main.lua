-- ARGV holds requests, each followed by its holders. KEYS holds their keys, in the same order. The reply has seven
-- values for each request that was run. Those past the call's bound on work are not run, and not answered.

local keys, args = KEYS, ARGV
local clock = call('TIME')
local now = clock[1] * 1e6 + clock[2]
local parsed = {} -- by line: a batch has few that differ
local reply, size, keyAt, argAt, request = {}, 0, 1, 1, nil

local function runRequests()
  while args[argAt] and work < MAX_WORK do
    local line = args[argAt]
    request = parsed[line]
    if not request then
      local fault
      request, fault = parse(line)
      if not request then error('ERR bad request: ' .. fault, 0) end
      parsed[line] = request
    end
    local nextKey, nextArg = keyAt + request.keys, argAt + request.holders + 1
    if nextKey > 1 and not keys[nextKey - 1] or not args[nextArg - 1] then error('ERR bad request: a key or holder is missing', 0) end
    local limited, limit, remaining, retry, reset, wait, position = request.run(request, keyAt, argAt, now)
    reply[size + 1] = limited and 1 or 0
    reply[size + 2] = limit
    reply[size + 3] = remaining
    reply[size + 4] = retry
    reply[size + 5] = reset
    reply[size + 6] = wait
    reply[size + 7] = position
    size, keyAt, argAt, work = size + 7, nextKey, nextArg, work + 1
  end
end

-- A request fails before its first write, so its error spoils nothing, and the next one goes on.
while true do
  local done, fault = pcall(runRequests)
  if done or fault == UNFINISHED then return reply end
  fault = type(fault) == 'table' and fault.err or fault
  reply[size + 1] = { err = string.find(fault, '^%u+ ') and fault or 'ERR the state of this key cannot be read: ' .. fault }
  for i = 2, 7 do reply[size + i] = 0 end
  if not request then return reply end -- there is no telling which keys the rest have
  size, keyAt, argAt, work = size + 7, keyAt + request.keys, argAt + request.holders + 1, work + 2
end
