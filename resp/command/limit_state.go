package command

// limitState is what an Executor keeps between limiter calls.
type limitState struct{}
