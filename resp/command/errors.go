package command

// Error texts that several families share. Clients match on Redis's wording.
const (
	errWrongType     = "WRONGTYPE Operation against a key holding the wrong kind of value"
	errSyntax        = "ERR syntax error"
	errNotInteger    = "ERR value is not an integer or out of range"
	errNoAuth        = "NOAUTH Authentication required."
	errOutOfMemory   = "OOM command not allowed when used memory > 'maxmemory'."
	errKeyTooLong    = "ERR key is longer than 64 KB"
	errReplyTooLarge = "ERR the reply would be larger than 64 MB"
)
