-- A limiter's key is a string: a tag that names the kind, then the state, both in MessagePack. The first byte starts
-- no UTF-8 text, so a plain value is not taken for a state.

local call, encode, decode = redis.call, cmsgpack.pack, cmsgpack.unpack
local work = 0 -- done so far in this call

local function readState(value, tag)
  if slice(value, 1, 5) ~= tag then error(WRONG_TYPE, 0) end
  work = work + #value / BYTES_A_UNIT
  return decode(slice(value, 6))
end

-- Returns the key's state, or nil if it has none.
local function load(key, tag)
  local value = call('GET', key)
  return value and readState(value, tag) or nil
end

local function millis(time) return format('%d', divideUp(time, 1000)) end

-- Stores a state that is back to full after ttl.
local function save(key, tag, state, ttl)
  if ttl == 0 then
    call('DEL', key)
  else
    call('SET', key, tag .. encode(state), 'PX', millis(ttl))
  end
end
