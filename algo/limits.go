package algo

import "errors"

// Units of time. Every time and duration in this package is in microseconds.
const (
	Millisecond = 1000
	Second      = 1000 * Millisecond
	Minute      = 60 * Second
	Hour        = 60 * Minute
	Day         = 24 * Hour
	Year        = 366 * Day
)

// The range over which results are exact. Callers check arguments against it.
const (
	// MaxSize bounds a limit, a capacity, a burst or a queue. The last two give a Limit.Size of one more.
	MaxSize = 1_000_000_000_000
	// MaxCount bounds the tokens of one period. It allows 10^9 a second for a year.
	MaxCount = 100_000_000_000_000_000
	// MaxPeriod bounds a period, a slot's ttl and a MAXWAIT.
	MaxPeriod = Year
	// MaxRefill bounds the time that a bucket takes to fill, and a refund's age.
	MaxRefill = 1000 * Year
	// MaxBlock is the longest wait of a caller whose reply is held.
	MaxBlock = Minute
	// MaxWindows bounds the periods and modes that one window key counts.
	MaxWindows = 8
	// MaxLimits bounds the limits of one call or policy.
	MaxLimits = 32
	// MaxHolders bounds the holders of one key.
	MaxHolders = 1_000_000
	// MaxRetryScan is how many holders a refused caller's retry time is worked out from.
	MaxRetryScan = 128
	// MaxExpiredKept is how many expired holders a call that changes nothing passes over. With more, it drops them.
	MaxExpiredKept = 128
	// Certain is the Limit.Chance that admits every call.
	Certain = 1_000_000_000_000_000

	// maxGrid bounds the common denominator of fractions charged at different rates. It is exact as a double.
	maxGrid = 1_000_000_000_000_000
)

// Errors of calls that a key's state cannot take. Nothing is changed.
var (
	ErrTooMuchDebt    = errors.New("COST would leave the key owing more than 2^63-1, or more than refills in 1000 years")
	ErrTooManyWindows = errors.New("period would be this key's ninth: a window key counts at most 8 periods and modes")
	ErrTooManyHolders = errors.New("holder would be one too many: a key has at most 1000000 holders")
)
