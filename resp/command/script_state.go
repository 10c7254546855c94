package command

// scriptState is what an Executor keeps between scripts.
type scriptState struct{}
