package resp

// Limits on one command.
const (
	MaxInlineBytes   = 64 << 10
	MaxArgumentBytes = 16 << 20
	MaxArguments     = 1 << 20
	MaxCommandBytes  = 64 << 20
)

// Limits on one command before its sender has authenticated. They leave room for an ordinary call,
// so that a client without a password learns what it lacks.
const (
	maxGuestArgumentBytes = 16 << 10
	maxGuestArguments     = 128
	maxGuestCommandBytes  = 64 << 10
)

// maxLengthDigits is more than any permitted length has, and too few to overflow.
const maxLengthDigits = 9
