package command

// Limits on scripts. Those of the language are in package vm.
const (
	maxScriptMemoryBytes = 128 << 20 // that one run allocates
	maxScriptWriteBytes  = 32 << 20  // for a script, or all those of a transaction
	scriptWriteOverhead  = 128       // what a write counts beyond its arguments
	scriptFlushOverhead  = 8 << 10   // and a flush besides, since the table that it drops is kept until it is committed
	maxScriptReplyDepth  = 1000
	maxScriptErrorBytes  = 64 << 10
	maxScriptLogLines    = 100 // in one run
	maxScriptLogBytes    = 1 << 10

	maxLoadedScripts = 10_000 // by SCRIPT LOAD, which fails past these
	maxLoadedBytes   = 64 << 20
	maxSentScripts   = 2_000 // by EVAL, of which the oldest then go
	maxSentBytes     = 16 << 20

	maxCompiledScripts   = 4_000   // kept by one node
	maxCompiledBytes     = 2 << 20 // of their source
	maxScriptBufferBytes = 1 << 20 // a larger working buffer is dropped after the run
)
