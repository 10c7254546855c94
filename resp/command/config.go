package command

import (
	"bytes"
	"slices"
	"strconv"

	"sluice/resp"
	"sluice/store"
)

func init() {
	register("server", container("config", "Reads settings. They are changed by flags at start.", Local|NoScript,
		&Spec{Name: "get", Arity: -3, Run: configGet, Syntax: "pattern [pattern ...]", Summary: "Replies with settings, under Redis's names."},
	))
}

// configGet answers for the Redis settings that tools ask about. None is a secret.
func configGet(c *Context) {
	t := c.Session.topology()
	yesOrNo := map[bool]string{true: "yes", false: "no"}
	settings := [][2]string{
		{"appendfsync", "always"},
		{"appendonly", yesOrNo[t.Mode == ModeRaft]},
		{"cluster-enabled", yesOrNo[t.clustered()]},
		{"databases", strconv.Itoa(store.Databases)},
		{"maxclients", strconv.Itoa(c.Session.conn.Server().Stats().MaxClients)},
		{"maxmemory", strconv.FormatInt(t.MaxMemory, 10)},
		{"maxmemory-policy", "noeviction"},
		{"notify-keyspace-events", ""},
		{"port", t.self.portText()},
		{"proto-max-bulk-len", strconv.Itoa(resp.MaxArgumentBytes)},
		{"replica-read-only", "no"},
		{"save", ""},
		{"slave-read-only", "no"},
		{"timeout", "0"},
	}
	var found []string
	for _, setting := range settings {
		name := []byte(setting[0])
		if slices.ContainsFunc(c.Args[2:], func(pattern []byte) bool { return matchGlob(bytes.ToLower(pattern), name) }) {
			found = append(found, setting[:]...)
		}
	}
	writeStringMap(c.Out, found...)
}
