-- The range over which results are exact, as in algo/limits.go. Times are microseconds.
local MAX_INT = '9223372036854775807'
local MAX_SIZE = 1e12 + 1
local MAX_COUNT = '100000000000000000'
local MAX_PERIOD = 366 * 86400e6
local MAX_REFILL = '31622400000000000'
local MAX_BLOCK = 60e6
local MAX_WINDOWS = 8
local MAX_LIMITS = 32
local MAX_HOLDERS = 1e6
local MAX_RETRY_SCAN = 128
local MAX_EXPIRED_KEPT = 128
local MAX_GRID = 1e15

-- A call starts no request once it has done this much work. One unit is about one throttle decision.
local MAX_WORK = 1000
local WIDE_WORK = 10 -- a limit whose products pass 2^53
local BYTES_A_UNIT = 64 -- of stored state
local SWEEP_STEP = 250 -- expired holders dropped at a time

local NONE = -1
local WRONG_TYPE = 'WRONGTYPE Operation against a key holding the wrong kind of value'
local TOO_MUCH_DEBT = 'ERR COST would leave the key owing more than 2^63-1, or more than refills in 1000 years'
local TOO_MANY_WINDOWS = "ERR period would be this key's ninth: a window key counts at most 8 periods and modes"
local TOO_MANY_HOLDERS = 'ERR holder would be one too many: a key has at most 1000000 holders'
