package command

import "strconv"

func init() {
	register("server", &Spec{Name: "role", Arity: 1, Flags: Local | NoScript, Run: role, Summary: "Replies master on the leader, and slave on a follower."})
	register("generic",
		&Spec{
			Name: "wait", Arity: 3, Flags: Local | NoScript, Run: waitForReplicas,
			Syntax: "numreplicas timeout", Summary: "Replies at once with the number of followers sure to have every acknowledged write.",
		},
		&Spec{
			Name: "waitaof", Arity: 4, Flags: Local | NoScript, Run: waitForDisks,
			Syntax: "numlocal numreplicas timeout", Summary: "Replies at once with the number of disks sure to have every acknowledged write.",
		},
	)
}

func role(c *Context) {
	t := c.Session.topology()
	if !t.self.Leader {
		state := "connect"
		if t.hasLeader {
			state = "connected"
		}
		c.Out.Array(5)
		writeFields(c.Out, "slave", t.leader.host)
		c.Out.Int(t.leader.port)
		writeIntField(c.Out, state, int64(t.self.Applied))
		return
	}
	replicas := t.replicas()
	c.Out.Array(3)
	writeIntField(c.Out, "master", int64(t.self.Applied))
	c.Out.Array(len(replicas))
	for _, node := range replicas {
		c.Out.Strings(node.host, node.portText(), strconv.FormatUint(node.Applied, 10))
	}
}

// checkWait checks the numbers of WAIT or WAITAOF, of which the last is a timeout.
func checkWait(c *Context) bool {
	var last int64
	for _, word := range c.Args[1:] {
		var ok bool
		if last, ok = c.integer(word); !ok {
			return false
		}
	}
	if last < 0 {
		c.Out.Error("ERR timeout is negative")
	}
	return last >= 0
}

// waitForReplicas has nothing to wait for, since a write is acknowledged only once a majority has it.
func waitForReplicas(c *Context) {
	if t := c.Session.topology(); checkWait(c) {
		c.Out.Int(int64(t.majority() - 1))
	}
}

func waitForDisks(c *Context) {
	switch t := c.Session.topology(); {
	case !checkWait(c):
	case t.Mode == ModeRaft:
		c.Out.Ints(1, int64(t.majority()-1))
	case string(c.Args[1]) == "0":
		c.Out.Ints(0, 0)
	default:
		c.Out.Error("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
	}
}
